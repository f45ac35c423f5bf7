"""Every command that trains or measures models, on a small and a large input, and through Python.

    python benchmarks/models_speed.py

The text is recombined sentences, which nothing was tuned on. The judge is a server that answers at
once, and the models are very small, so that the times are ours and not a model's. In Python the
imports are not counted.
"""

import json
import os
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from recombined import sentences, write_documents
from timing import Job, compare_sizes, machine

import corpora
import judge
import train

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from mock_judge import mock_judge, says


class Size(NamedTuple):
    documents: int
    steps: int
    questions: int
    samples: int
    """Of each of six prompts, from each of two models."""
    ratings: int


SMALL, LARGE = Size(1000, 20, 20, 2, 720), Size(20_000, 400, 2000, 100, 360_000)


def saved(path, settings):
    path.write_text(json.dumps(settings))
    return path


def write_questions(path, count):
    pool = sentences("press")
    columns = {name: pool[n * count :][:count] for n, name in enumerate(("question", "A", "B"))}
    pl.DataFrame(columns).with_columns(answer=pl.lit("A")).write_csv(path)
    return path


def write_ratings(path, count):
    levels = {"model": 4, "seed": 3, "task": 10, "criterion": 3, "rater": 2}
    places = np.unravel_index(np.arange(count), (count // 720, *levels.values()))
    rows = pl.DataFrame(dict(zip(["sample", *levels], places, strict=True)))
    rows.with_columns(score=np.random.default_rng(0).integers(1, 6, count)).write_parquet(path)
    return path


def jobs(folder, size, url):
    """In an order that works."""
    sources = write_documents(folder / "in", size.documents, 2000)
    os.chdir(folder)
    common = {"language": "it", "design": "coris", "tolerance": 1, "tokenizer": {"train": 2048}}
    recipe = saved(folder / "recipe.yaml", common | {"sources": sources, "heldout": "2%"})
    corpora.build_corpus(recipe, folder / "corpus")
    shape = {"model": "nano", "sequence_length": 128, "batch_size": 16, "steps": size.steps}
    run, model = saved(folder / "run.yaml", shape | {"corpus": "corpus"}), folder / "trained"
    yield Job("train --dry-run", [run], partial(train.plan_run, run))
    training = ([run, "--out", model], partial(train.train_model, run, model))
    yield Job("train", *training, model)
    yield Job("train", *training, note=", finished")

    models, tasks = [f"a={model}", f"b={model}"], write_questions(folder / "q.csv", size.questions)
    evaluate = partial(judge.evaluate_models, models[:1], [str(tasks)])
    yield Job("eval", [models[0], "--tasks", tasks], evaluate)
    texts, writing = folder / "texts.jsonl", {"samples": size.samples, "max_tokens": 64}
    generate = partial(judge.generate_texts, models, texts, judge.Generation(**writing))
    options = ["--samples", size.samples, "--max-tokens", 64, "--out", texts]
    yield Job("generate", [*models, *options], generate, texts)
    rated, rater = folder / "rated.jsonl", {"url": url, "model": "instant"}
    rate = partial(judge.judge_texts, [texts], [judge.Judge(**rater)], rated)
    yield Job("judge", [texts, "--url", url, "--model", "instant", "--out", rated], rate, rated)

    sheet, key, people = folder / "sheet.csv", folder / "sheet.key.jsonl", folder / "people.csv"
    yield Job(
        "sheet export", [texts, "--out", sheet], partial(judge.export_sheet, [texts], sheet), sheet
    )
    scores = {name: pl.lit(3) for name in ("fluency", "coherence", "relevance")}
    pl.read_csv(sheet).with_columns(**scores).write_csv(sheet)
    read = partial(judge.import_sheets, [str(sheet)], key, people)
    yield Job("sheet import", [sheet, "--key", key, "--out", people], read, people)
    ratings = write_ratings(folder / "many.parquet", size.ratings)
    yield Job("compare", [ratings], partial(judge.compare_ratings, [ratings]))

    arms = {"balanced": {"design": "coris"}, "natural": {"design": "natural"}}
    settings = {"recipe": recipe.name, "run": run.name, "seeds": [0], "arms": arms}
    settings |= {"benchmarks": [tasks.name], "generation": writing, "decontaminate": False}
    study, out = saved(folder / "study.yaml", settings), folder / "experiment"
    studying = ([study, "--out", out], partial(judge.run_study, study, out))
    yield Job("study", *studying, out)
    yield Job("study", *studying, note=", finished")


if __name__ == "__main__":
    print(f"{machine()}; small: {SMALL}; large: {LARGE}")
    with tempfile.TemporaryDirectory() as name, mock_judge(lambda _: says("3")) as server:
        small, large = Path(name) / "small", Path(name) / "large"
        compare_sizes(jobs(small, SMALL, server.url), jobs(large, LARGE, server.url))
