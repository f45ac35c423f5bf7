"""The whole build beside FineWeb-2's recipe on stock datatrove, in text per CPU-second.

    python benchmarks/build_speed.py [--no-peer]

Both sides get the same rules, fastText model and byte-level tokenizer. Start-up is the cost of
the same command on 20 documents, and is subtracted. The peer takes about ten minutes, and is
paused once a minute for a run of ours; the headline compares those.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import fmean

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
            options = ["--out", out, "--workers", workers]
            return [sys.executable, "-m", "corpora", "build", path, *options]

        return command

    def peer(data):
        script = Path(__file__).with_name("stock_datatrove.py")
        shutil.rmtree(own := scratch / "peer", ignore_errors=True)
        return [peer_python(), script, "build", data, own, lid_model(), tokenizer]

    def afresh(command, data):
        shutil.rmtree(out, ignore_errors=True)
        return cost(*command(data))

    def both(command, data):
        return afresh(command, tiny), afresh(command, data)

    def row(name, data, pairs):
        """`pairs` holds the costs of start-up and of the whole, for each run."""
        start_up, cpu = (fmean(pair[n].cpu for pair in pairs) for n in (0, 1))
        wall, peak = fmean(pair[1].wall for pair in pairs), max(pair[1].peak_mb for pair in pairs)
        size = text_mb(data)
        rate = (size - text_mb(tiny)) / (cpu - start_up)
        print(
            f"| {name} | {size:.0f} | {len(pairs)} | {start_up:.1f} | {cpu:.1f} | {wall:.1f} | "
            f"{rate:.2f} | {peak:.0f} |",
            flush=True,
        )
        return rate

    print(f"{machine()}; targets: {TARGET_RATIO} times the peer, under {TARGET_PEAK_MB} MB\n")
    print("| run | MB | runs | start-up s | CPU s | wall s | MB per CPU-s | peak MB |")
    if "--no-peer" not in sys.argv:
        start_up, own = afresh(peer, tiny), [both(ours(), italian)]
        whole = cost(*peer(italian), in_pauses=lambda: own.append(both(ours(), italian)))
        ratio = row("`corpora build`", italian, own)
        ratio /= row("stock datatrove", italian, [(start_up, whole)])
        own, theirs = zip(
            *((both(ours(), crawl), both(peer, crawl)) for _ in range(3)), strict=True
        )
        on_pages = row("`corpora build`, crawled pages", crawl, own)
        on_pages /= row("stock datatrove, crawled pages", crawl, theirs)
        print(f"{ratio:.0f} times the peer, and {on_pages:.0f} times on crawled pages.")
    others = {
        "`build_corpus()`": ours(api=True),
        "two workers": ours(workers=2),
        "`edited` rules, py3langid": ours("edited", "it"),
    }
    for name, command in others.items():
        row(name, italian, [both(command, italian) for _ in range(3)])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
