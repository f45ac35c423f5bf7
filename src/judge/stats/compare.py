"""Ratings compared: the paper's tables, and beside them tests that respect prompts and seeds."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path
from statistics import fmean

import numpy as np
from scipy import stats

from corpora.errors import InputError
from corpora.garbage import seldom_collected
from judge.raters.ratings import Rating, read_ratings
from judge.stats.agreement import krippendorff_alpha, spearman
from judge.stats.clustered import Estimate, Matrix, correct_together, estimate

MAX_MODELS = MAX_RATERS = 100


@dataclass
class Mean:
    rater: str
    criterion: str
    model: str
    texts: int
    missing: int
    mean: float | None
    sd: float | None
    clustered: Estimate | None
    """The mean over prompts and seeds, each weighing the same."""


@dataclass
class Difference:
    """By how much `first` is rated above `second`."""

    rater: str
    criterion: str
    first: str
    second: str
    t: float | None
    t_test_p: float | None
    """The paper's test, which takes all texts for independent."""
    prompts: int
    """Those that the two models are compared on."""
    clustered: Estimate | None
    effect_size: Estimate | None
    """`clustered`, in pooled standard deviations of single scores."""


@dataclass
class Correlation:
    criterion: str
    first: str
    second: str
    spearman: float | None
    p: float | None
    texts: int


@dataclass
class Comparison:
    means: list[Mean] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    correlations: list[Correlation] = field(default_factory=list)
    alpha: dict[str, float | None] = field(default_factory=dict)
    """Krippendorff's, for each criterion that has several raters."""
    doubts: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each judge, the criteria on which it is `failed` or `unchecked`."""


class _Scores:
    """One model's scores from one rater on one criterion."""

    def __init__(self, ratings: list[Rating]) -> None:
        cells = defaultdict(list)
        for rating in ratings:
            if rating.score is not None:
                cells[rating.seed, rating.task].append(rating.score)
        self.all = np.array([score for cell in cells.values() for score in cell])
        self.missing = len(ratings) - len(self.all)
        self._means = {cell: fmean(scores) for cell, scores in cells.items()}
        self._seeds = sorted({seed for seed, _ in cells})
        tasks = {task for _, task in cells}
        self.tasks = {task for task in tasks if all((s, task) in cells for s in self._seeds)}
        if len(self.tasks) < len(tasks) / 2:
            self.tasks = tasks  # Too few prompts have every seed to do without the others.

    def matrix(self, tasks: set[str]) -> Matrix:
        cells = [[self._means.get((s, t), np.nan) for t in sorted(tasks)] for s in self._seeds]
        return np.array([row for row in cells if not np.isnan(row).all()])


@seldom_collected()
def compare_ratings(files: Sequence[str | Path]) -> Comparison:
    """Compare the models in some tables of ratings. Raises `InputError`.

    Holm's correction is over all pairs and criteria of one rater.
    """
    ratings, comparison = read_ratings([Path(file) for file in files]), Comparison()
    for column, most in (("model", MAX_MODELS), ("rater", MAX_RATERS)):
        if len({getattr(rating, column) for rating in ratings}) > most:
            raise InputError(f"{files[0]}: over {most} values of '{column}'. Check that column.")
    grouped: dict[tuple[str, str], dict[str, list[Rating]]] = defaultdict(lambda: defaultdict(list))
    for rating in ratings:
        grouped[rating.rater, rating.criterion][rating.model].append(rating)
        if rating.check in ("failed", "unchecked"):
            comparison.doubts.setdefault(rating.rater, {})[rating.criterion] = rating.check
    order = list(dict.fromkeys(rating.model for rating in ratings))
    for (rater, criterion), by_model in grouped.items():
        scores = {model: _Scores(by_model[model]) for model in order if model in by_model}
        comparison.means += [_mean(rater, criterion, *pair) for pair in scores.items()]
        comparison.differences += [
            Difference(rater, criterion, first, second, *_contrast(scores[first], scores[second]))
            for first, second in combinations(scores, 2)
        ]
    for rater in {rater for rater, _ in grouped}:
        correct_together(
            [d.clustered for d in comparison.differences if d.rater == rater and d.clustered]
        )
    for criterion in dict.fromkeys(criterion for _, criterion in grouped):
        _agreement(comparison, criterion, [r for r in ratings if r.criterion == criterion])
    return comparison


def _mean(rater: str, criterion: str, model: str, scores: _Scores) -> Mean:
    count = len(scores.all)
    mean = float(scores.all.mean()) if count else None
    sd = float(scores.all.std(ddof=1)) if count > 1 else None
    clustered = estimate(scores.matrix(scores.tasks)) if scores.tasks else None
    if clustered:
        clustered.p = None
    return Mean(rater, criterion, model, count, scores.missing, mean, sd, clustered)


def _contrast(
    first: _Scores, second: _Scores
) -> tuple[float | None, float | None, int, Estimate | None, Estimate | None]:
    tasks, samples = first.tasks & second.tasks, (first.all, second.all)
    clustered = estimate(first.matrix(tasks), second.matrix(tasks)) if tasks else None
    if min(map(len, samples)) < 2 or not any(map(np.ptp, samples)):
        return None, None, len(tasks), clustered, None
    summaries = [figure for x in samples for figure in (x.mean(), x.std(ddof=1), len(x))]
    test = stats.ttest_ind_from_stats(*summaries)
    spread = math.sqrt(sum(x.var() * len(x) for x in samples) / (sum(map(len, samples)) - 2))
    effect = clustered and replace(clustered.scaled(1 / spread), p=None)
    return float(test.statistic), float(test.pvalue), len(tasks), clustered, effect


def _agreement(comparison: Comparison, criterion: str, ratings: list[Rating]) -> None:
    raters = {name: n for n, name in enumerate(dict.fromkeys(rating.rater for rating in ratings))}
    if len(raters) < 2:
        return
    keys = [(rating.model, rating.seed, rating.task, rating.sample) for rating in ratings]
    texts = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    scores = np.full((len(raters), len(texts)), np.nan)
    for rating, key in zip(ratings, keys, strict=True):
        scores[raters[rating.rater], texts[key]] = np.nan if rating.score is None else rating.score
    comparison.alpha[criterion] = krippendorff_alpha(scores)
    comparison.correlations += [
        Correlation(
            criterion, first, second, *spearman(scores[raters[first]], scores[raters[second]])
        )
        for first, second in combinations(raters, 2)
    ]
