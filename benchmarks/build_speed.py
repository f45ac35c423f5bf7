"""The whole build beside FineWeb-2's recipe on stock datatrove, in text per CPU-second.

    python benchmarks/build_speed.py [--no-peer]

Both sides get the same rules, fastText model and byte-level tokenizer. Start-up is the cost of
the same command on 20 documents, and is subtracted. The peer takes about ten minutes.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
from italian import data_folder, recipe, records
from timing import cost, lid_model, machine, peer_python

import corpora

TARGET_RATIO, TARGET_PEAK_MB = 50, 1000
API = "import sys, corpora; corpora.build_corpus(sys.argv[1], sys.argv[2], workers=1)"


def text_mb(folder):
    return sum(len(r["text"].encode()) for p in folder.rglob("*.zst") for r in records(p)) / 1e6


def tiny_copy(italian, folder):
    rows = records(italian / "press" / "wikinews.jsonl.zst")[:20]
    (folder / "press").mkdir(parents=True)
    with pa.output_stream(folder / "press" / "tiny.jsonl.zst") as file:
        file.write("".join(json.dumps(row) + "\n" for row in rows).encode())
    return folder


def main(scratch):
    italian, out = data_folder() / "italian", scratch / "out"
    tiny = tiny_copy(italian, scratch / "tiny")
    crawl = scratch / "crawl"
    shutil.copytree(data_folder() / "web", crawl / "press")
    # This also compiles the kernels.
    corpora.build_corpus(corpora.Recipe.parse(recipe(italian)), scratch / "trained")
    tokenizer = str(scratch / "trained" / "tokenizer.json")
    fasttext = {"code": "it", "model": str(lid_model())}

    def ours(kind="web", language=fasttext, workers=1, api=False):
        def command(data):
            design = "coris" if data == italian else "natural"
            settings = recipe(data, kind, language=language, tokenizer=tokenizer, design=design)
            (path := scratch / "recipe.yaml").write_text(json.dumps(settings))
            if api:
                return [sys.executable, "-c", API, path, out]
            return [
                sys.executable,
                "-m",
                "corpora",
                "build",
                path,
                "--out",
                out,
                "--workers",
                workers,
            ]

        return command

    def peer(data):
        script = Path(__file__).with_name("stock_datatrove.py")
        return [peer_python(), script, "build", data, out, lid_model(), tokenizer]

    def median_cost(command, data, runs):
        costs = []
        for _ in range(runs):
            shutil.rmtree(out, ignore_errors=True)
            costs.append(cost(*command(data)))
        return sorted(costs, key=lambda c: c.cpu)[len(costs) // 2]

    def row(name, command, data, runs=3):
        start_up, whole = median_cost(command, tiny, 3), median_cost(command, data, runs)
        rate = (text_mb(data) - text_mb(tiny)) / (whole.cpu - start_up.cpu)
        print(
            f"| {name} | {text_mb(data):.0f} | {start_up.cpu:.1f} | {whole.cpu:.1f} | "
            f"{whole.wall:.1f} | {rate:.2f} | {whole.peak_mb:.0f} |",
            flush=True,
        )
        return rate, whole.peak_mb

    print(f"{machine()}\n\n| run | MB | start-up s | CPU s | wall s | MB per CPU-s | peak MB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    rate, peak = row("`corpora build`", ours(), italian)
    row("`build_corpus()`", ours(api=True), italian)
    row("two workers", ours(workers=2), italian)
    row("`edited` rules, py3langid", ours("edited", "it"), italian)
    crawl_rate, _ = row("`corpora build`, web pages", ours(), crawl)
    print(f"\nPeak memory {peak:.0f} MB; the target is under {TARGET_PEAK_MB}.\n")
    if "--no-peer" not in sys.argv:
        peer_rate, _ = row("stock datatrove", peer, italian, runs=1)
        peer_crawl_rate, _ = row("stock datatrove, web pages", peer, crawl, runs=1)
        print(f"\n{rate / peer_rate:.0f} times the peer; the target is {TARGET_RATIO}.")
        print(f"{crawl_rate / peer_crawl_rate:.0f} times on web pages.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
