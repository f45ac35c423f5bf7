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
from functools import partial
from pathlib import Path

import polars as pl
from recombined import write_documents
from timing import Job, compare_sizes, cost, machine

import corpora

DEMO = Path(__file__).parents[1] / "pipelines" / "demo"
TARGETS = {"--help": 0.2, "build": 5, "build, unchanged": 2}


def jobs(folder, sources):
    """In an order that works."""
    os.chdir(folder)
    recipe, out, model = folder / "recipe.yaml", folder / "corpus", folder / "model.bin"
    settings = {"language": "it", "design": "coris", "tolerance": 1, "sources": sources}
    recipe.write_text(json.dumps(settings))
    first = corpora.build_corpus(recipe, folder / "first").path
    recipe.write_text(json.dumps(settings | {"tokenizer": "tokenizer.json"}))
    shutil.copy(first / "tokenizer.json", folder)
    row = pl.read_parquet(next(first.glob("data/press/*"))).row(0, named=True)
    id, text = row["id"], row["text"][:300]
    (passage := folder / "passage.txt").write_text(text)
    (web := folder / "web.yaml").write_text(recipe.read_text().replace('"edited"', '"web"'))
    data, draft = Path(sources[0]["path"]).parent, folder / "draft.yaml"
    copy, sheet = folder / "export", folder / "pages.csv"

    yield Job("init", [data, "--out", draft], lambda: corpora.init_recipe(data, draft), draft)
    yield Job("plan", [recipe], lambda: corpora.plan_corpus(recipe))
    build = ([recipe, "--out", out], lambda: corpora.build_corpus(recipe, out))
    yield Job("build", *build, out)
    yield Job("build", *build, note=", unchanged")
    yield Job("status", [out], lambda: corpora.build_status(out))
    yield Job("audit", [out], lambda: corpora.audit_corpus(out))
    yield Job("explain --id", [id, out], lambda: corpora.explain_document(out, id=id))
    yield Job("explain --text", [passage, out], lambda: corpora.explain_document(out, text=text))
    yield Job("diff", [first, out], lambda: corpora.diff_corpora(first, out))
    yield Job("export", [out, "--out", copy], lambda: corpora.export_corpus(out, copy), copy)
    shutil.rmtree(first), shutil.rmtree(copy)
    withdraw = partial(corpora.withdraw, recipe, id=id, dry_run=True)
    yield Job("withdraw --id", [id, recipe, "--dry-run"], withdraw)
    train = partial(corpora.train_sections, recipe, model)
    yield Job("sections train", [recipe, "--out", model], train, model)
    # A source can be held out only if another teaches its section.
    halves = [
        source | {"name": f"{source['name']}-{n}", "where": f"length(text) % 2 = {n}"}
        for source in sources
        for n in (0, 1)
    ]
    (split := folder / "halves.yaml").write_text(json.dumps(settings | {"sources": halves}))
    evaluate = partial(corpora.evaluate_sections, model, split)
    yield Job("sections evaluate", [model, split], evaluate)
    sample = partial(corpora.sample_pages, web, sheet)
    yield Job("sections sample", [web, "--out", sheet], sample, sheet)
    shutil.copytree(out, copy)
    yield Job("clean", [copy], lambda: corpora.clear_working_files(out))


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
    compare_sizes(jobs(scratch / "small", small), jobs(scratch / "large", large))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
