"""Every command that needs no model, on a small and a large input, and through Python.

    python benchmarks/commands_speed.py

The small input is the demo. The large one is 250 MB of recombined sentences, which nothing was
tuned on. In Python the imports are not counted.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
from recombined import write_documents
from timing import cost, machine

import corpora

DEMO = Path(__file__).parents[1] / "pipelines" / "demo"
TARGETS = {"--help": 0.2, "build": 5, "build, unchanged": 2}


def jobs(folder, sources):
    """Each command's arguments, and the same call in Python; in an order that works."""
    recipe, out, model = folder / "recipe.yaml", folder / "corpus", folder / "model.bin"
    settings = {"language": "it", "design": "coris", "tolerance": 1, "sources": sources}
    recipe.write_text(json.dumps(settings))
    built = corpora.build_corpus(recipe, folder / "first")
    recipe.write_text(json.dumps(settings | {"tokenizer": "first/tokenizer.json"}))
    row = pl.read_parquet(next(built.path.glob("data/press/*"))).row(0, named=True)
    (passage := folder / "passage.txt").write_text(row["text"][:300])
    data, drafted, copy = Path(sources[0]["path"]).parent, folder / "draft.yaml", folder / "export"
    # The last item is what must not be there beforehand.
    return {
        "init": (
            ["init", data, "--out", drafted],
            lambda: corpora.init_recipe(data, drafted),
            drafted,
        ),
        "plan": (["plan", recipe], lambda: corpora.plan_corpus(recipe), None),
        "build": (["build", recipe, "--out", out], lambda: corpora.build_corpus(recipe, out), out),
        "build, unchanged": (
            ["build", recipe, "--out", out],
            lambda: corpora.build_corpus(recipe, out),
            None,
        ),
        "status": (["status", out], lambda: corpora.build_status(out), None),
        "audit": (["audit", out], lambda: corpora.audit_corpus(out), None),
        "explain --id": (
            ["explain", out, "--id", row["id"]],
            lambda: corpora.explain_document(out, id=row["id"]),
            None,
        ),
        "explain --text": (
            ["explain", out, "--text", passage],
            lambda: corpora.explain_document(out, text=passage.read_text()),
            None,
        ),
        "diff": (["diff", built.path, out], lambda: corpora.diff_corpora(built.path, out), None),
        "export": (["export", out, "--out", copy], lambda: corpora.export_corpus(out, copy), copy),
        "sections train": (
            ["sections", "train", recipe, "--out", model],
            lambda: corpora.train_sections(recipe, model),
            model,
        ),
        "withdraw --id": (
            ["withdraw", recipe, "--id", row["id"], "--dry-run"],
            lambda: corpora.withdraw(recipe, id=row["id"], dry_run=True),
            None,
        ),
    }


def remove(path):
    if path and path.exists():
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def timed(folder, sources):
    os.chdir(folder)
    for name, (arguments, call, made) in jobs(folder, sources).items():
        if name == "withdraw --id":
            remove(folder / "first"), remove(folder / "export")
        remove(made)
        command = cost(sys.executable, "-m", "corpora", *arguments).wall
        remove(made)
        started = time.perf_counter()
        call()
        yield name, f"{command:.1f} | {time.perf_counter() - started:.1f}"


def main(scratch):
    shutil.copytree(DEMO, scratch / "small" / "in")
    own = [path for path in (scratch / "small" / "in").glob("*.jsonl") if path.stem != "web"]
    small = [
        {"name": p.stem, "path": str(p), "section": p.stem, "kind": "edited", "share": True}
        for p in own
    ]
    large = write_documents(scratch / "large" / "in", 50_000, 5000, share=True)
    print(f"{machine()}; targets for the demo, in seconds: {TARGETS}")
    print(
        f"--help: {min(cost(sys.executable, '-m', 'corpora', '--help').wall for _ in range(5)):.2f}"
    )
    print("| command | demo | in Python | 250 MB | in Python |")
    first = dict(timed(scratch / "small", small))
    for name, seconds in timed(scratch / "large", large):
        print(f"| `{name}` | {first[name]} | {seconds} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
