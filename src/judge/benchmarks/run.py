"""Running lm-eval for each model and benchmark."""

import io
import logging
import os
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial, partialmethod
from importlib import metadata
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from corpora.engine.fingerprint import fingerprint
from corpora.errors import InputError
from corpora.progress import Progress
from corpora.tables import replaceable, write_table
from judge.benchmarks.tasks import Benchmark, find_benchmarks
from judge.cache import Cache
from judge.models import Model, common_language, find_models

_ACCURACIES = ("acc", "acc_norm")
_LM_EVAL_SEED = 1234


@dataclass(frozen=True)
class Score:
    """One metric of one model on one task, as lm-eval gives it."""

    model: str
    seed: int | None
    task: str
    metric: str
    value: float
    standard_error: float | None
    chance: float | None
    """What guessing would get, for an accuracy on multiple choices."""
    questions: int
    answers: list[float]
    """The accuracy on each question; empty for other metrics."""

    def row(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "answers"}


def evaluate_models(
    models: Sequence[str | os.PathLike[str] | Model],
    tasks: Sequence[str] = (),
    out: str | Path | None = None,
    *,
    limit: int | None = None,
    batch_size: int = 16,
    dtype: str = "auto",
    language: str | None = None,
    folder: Path = Path(),
    progress: Progress | None = None,
) -> list[Score]:
    """Score each model on each task. With `out`, they are written there and a rerun resumes.

    `limit` takes each task's first questions. `language` is that of local files of questions,
    which are looked for in `folder`; by default the models'. Italian ones get ITA-Bench if no
    task is named. Raises `InputError`, or `CorporaError` if a task fails.
    """
    logging.getLogger("lm_eval").setLevel(logging.ERROR)
    path, progress = (
        replaceable(out, ("model", "task", "metric"))[0] if out else None,
        progress or Progress(),
    )
    found = find_models(models)
    own = common_language(found)
    if not tasks and own != "it":
        raise InputError(f"There are no default benchmarks in '{own}'. Name some with --tasks.")
    benchmarks = find_benchmarks(tasks or ["ita-bench"], language or own, folder)
    cache, settings = Cache.beside(path), (metadata.version("lm_eval"), limit, dtype)
    loaded: dict[str, Any] = {}
    scores = []
    for model in found:
        keys = [fingerprint(model.fingerprint, b.fingerprint, b.name, settings) for b in benchmarks]
        if pending := {k: b for k, b in zip(keys, benchmarks, strict=True) if k not in cache}:
            # All data first, so that a wrong task fails before hours are spent on the others.
            loaded |= {b.name: b.load() for b in pending.values() if b.name not in loaded}
            scorer = _scorer(model, dtype, batch_size, progress)
            for key, benchmark in pending.items():
                scorer.stage = f"{benchmark.name}: {model.label}"
                cache[key] = list(_evaluate(scorer, benchmark, loaded[benchmark.name], limit))
            del scorer
        scores += [Score(model.name, model.seed, *row) for key in keys for row in cache[key]]
    if path:
        write_table(path, [score.row() for score in scores])
    return scores


def _scorer(model: Model, dtype: str, batch_size: int, progress: Progress) -> Any:
    from lm_eval.models.huggingface import HFLM

    network, tokenizer = model.load(dtype)
    scorer = HFLM(network, tokenizer=tokenizer, batch_size=batch_size)

    def counted(answer: Any, requests: list[Any]) -> Any:
        progress.count(scorer.stage, len(requests))
        return answer(requests)

    for kind in ("loglikelihood", "loglikelihood_rolling", "generate_until"):
        setattr(scorer, kind, partial(counted, getattr(scorer, kind)))
    scorer.set_cache_hook(SimpleNamespace(add_partial=lambda name, key, _: progress.advance(1)))
    return scorer


def _evaluate(
    scorer: Any, benchmark: Benchmark, loaded: Any, limit: int | None
) -> Iterator[list[Any]]:
    from lm_eval import evaluate
    from transformers import set_seed

    # As lm-eval's command line does. Its `simple_evaluate` would also run git and pip.
    set_seed(_LM_EVAL_SEED)
    random.seed(0)
    for task in loaded["tasks"].values():
        task.set_config("num_fewshot", task.get_config("num_fewshot") or 0)
        task.set_fewshot_seed(_LM_EVAL_SEED)
    groups = loaded.get("groups", {})
    try:
        with _without_bars():
            results = evaluate(scorer, loaded, limit=limit)
    except Exception as error:
        raise benchmark.failure(error, "Check its definition, or lower the batch size.") from None
    # A group with figures of its own is one row.
    whole = benchmark.name in groups and _metrics(results["results"].get(benchmark.name, {}))
    rows = {benchmark.name: list(loaded["tasks"])} if whole else {n: [n] for n in loaded["tasks"]}
    for name, members in rows.items():
        samples = [
            (loaded["tasks"][m], sample) for m in members for sample in results["samples"][m]
        ]
        for (metric, kind), (value, error_of_value) in _metrics(results["results"][name]).items():
            own = [(task, sample) for task, sample in samples if sample["filter"] == kind]
            is_accuracy = metric in _ACCURACIES and all(metric in sample for _, sample in own)
            chances = [_chance(*pair) for pair in own] if is_accuracy else []
            chance = fmean(filter(None, chances)) if chances and all(chances) else None
            answers = [float(sample[metric]) for _, sample in own] if chance else []
            label = metric if kind == "none" else f"{metric} ({kind})"
            yield [name, label, value, error_of_value, chance, len(own), answers]


@contextmanager
def _without_bars() -> Iterator[None]:
    """lm-eval draws its own, whether or not there is a terminal."""
    from tqdm import tqdm

    with patch.object(tqdm, "__init__", partialmethod(tqdm.__init__, file=io.StringIO())):
        yield


def _metrics(figures: dict[str, Any]) -> dict[tuple[str, str], tuple[float, float | None]]:
    """lm-eval names them METRIC,FILTER and METRIC_stderr,FILTER."""
    found = {}
    for key, value in figures.items():
        metric, comma, kind = key.partition(",")
        if comma and not metric.endswith("_stderr") and isinstance(value, int | float):
            error = figures.get(f"{metric}_stderr,{kind}")
            found[metric, kind] = float(value), float(error) if isinstance(error, float) else None
    return found


def _chance(task: Any, sample: dict[str, Any]) -> float | None:
    if task.get_config("output_type") != "multiple_choice":
        return None
    count = len(task.doc_to_choice(sample["doc"]))
    if not callable(task.get_config("process_results")):
        return (len(sample["target"]) if isinstance(sample["target"], list) else 1) / count
    # A task with its own scoring, such as TruthfulQA's, is shown each possible guess.
    guesses = [
        [(0.0 if n == guess else -1e4, False) for n in range(count)] for guess in range(count)
    ]
    return fmean(task.process_results(sample["doc"], guess).get("acc", 0) for guess in guesses)
