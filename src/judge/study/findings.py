"""All that a study found, and the verdict that follows from it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from corpora.audit.summary import Summary
from judge.benchmarks.run import Score
from judge.raters.check import Check
from judge.stats.clustered import Estimate, correct_together, estimate
from judge.stats.compare import Comparison
from judge.study.bits import BitsRow

NO_DIFFERENCE = "no detectable difference"


@dataclass
class Contrast:
    """By how much the first arm's accuracy exceeds another model's."""

    task: str
    other: str
    difference: Estimate


@dataclass
class Findings:
    name: str
    arms: dict[str, Summary] = field(default_factory=dict)
    seeds: list[int] = field(default_factory=list)
    training: dict[str, str] = field(default_factory=dict)
    """Facts about the runs, for the reader."""
    bits: list[BitsRow] = field(default_factory=list)
    benchmarks: list[dict[str, object]] = field(default_factory=list)
    benchmark_contrasts: list[Contrast] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    unchecked: dict[str, str] = field(default_factory=dict)
    ratings: Comparison | None = None
    verdict: list[str] = field(default_factory=list)
    """One line for each arm after the first."""
    evidence: dict[str, list[str]] = field(default_factory=dict)
    """For each of those arms, a sentence on each kind of measurement."""
    cautions: list[str] = field(default_factory=list)


def benchmark_contrasts(scores: Sequence[Score], first: str) -> list[Contrast]:
    """On plain accuracy, over questions and seeds. Holm's correction is over the tasks."""
    answers: dict[str, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    for score in scores:
        if score.metric == "acc" and score.answers:
            answers[score.task][score.model].append(score.answers)
    contrasts = [
        Contrast(task, other, estimate(np.array(by_model[first]), np.array(by_model[other])))
        for task, by_model in answers.items()
        for other in by_model
        if other != first
    ]
    for other in {contrast.other for contrast in contrasts}:
        correct_together([c.difference for c in contrasts if c.other == other])
    return contrasts


def _interval(found: Estimate, digits: int) -> str:
    digits = found.decimals(digits)
    bounds = (
        "no interval"
        if found.low is None
        else f"95% interval {found.low:+.{digits}f} to {found.high:+.{digits}f}"
    )
    return f"{found.value:+.{digits}f}, {bounds}"


def conclude(findings: Findings) -> None:
    """Only judges that passed their check count, and each kind of measurement speaks for itself."""
    first, *others = findings.arms
    for other in others:
        kinds = {
            "held-out text": _on_bits(findings, first, other),
            "benchmarks": _on_benchmarks(findings, other),
            "ratings": _on_ratings(findings, first, other),
        }
        leads = {
            sign: [kind for kind, (signs, _) in kinds.items() if sign in signs] for sign in (1, -1)
        }
        claims = [
            f"{name} is better on {' and '.join(leads[sign])}"
            for name, sign in ((first, 1), (other, -1))
            if leads[sign]
        ]
        findings.verdict.append(f"{first} against {other}: {'; '.join(claims) or NO_DIFFERENCE}.")
        findings.evidence[other] = [
            f"{kind.capitalize()}: {text}" for kind, (_, text) in kinds.items()
        ]
    if len(findings.seeds) < 2:
        findings.cautions.append(
            "Each arm has one seed, so the verdict is about these models and not about their "
            "corpora: the intervals leave out the luck of training."
        )
    sizes = [arm.tokens for arm in findings.arms.values()]
    if min(sizes) < 0.98 * max(sizes):
        findings.cautions.append(
            f"Whole documents leave the corpora at {min(sizes):,} to {max(sizes):,} tokens, so a "
            "difference may be due to size. Lower the recipe's `tolerance`, or add text."
        )
    if findings.bits[0].documents < 30:
        findings.cautions.append(
            f"With only {findings.bits[0].documents} held-out documents, the intervals are rough."
        )


def _sign(found: Estimate) -> int:
    return int(np.sign(found.value)) if found.significant else 0


def _on_bits(findings: Findings, first: str, other: str) -> tuple[set[int], str]:
    found = findings.bits[0].differences[other]
    better = first if found.value < 0 else other
    meaning = f"{better} predicts it better" if found.significant else NO_DIFFERENCE
    return {-_sign(found)}, f"{meaning} (bits per byte {_interval(found, 3)})."


def _on_benchmarks(findings: Findings, other: str) -> tuple[set[int], str]:
    own = [contrast for contrast in findings.benchmark_contrasts if contrast.other == other]
    clear = [
        f"{c.task} {_interval(c.difference.scaled(100), 1)}"
        for c in own
        if c.difference.significant
    ]
    text = f"accuracy, in points, differs on {'; '.join(clear)}." if clear else f"{NO_DIFFERENCE}."
    return {_sign(c.difference) for c in own}, text if own else "not measured."


def _on_ratings(findings: Findings, first: str, other: str) -> tuple[set[int], str]:
    if findings.ratings is None:
        return set(), "not measured."
    passed = {(check.rater, check.criterion) for check in findings.checks if check.passed}
    own = {
        f"{d.criterion} by {d.rater}": d.clustered
        for d in findings.ratings.differences
        if (d.first, d.second) == (first, other)
        and (d.rater, d.criterion) in passed
        and d.clustered
    }
    if not own:
        return (
            set(),
            "no evidence, since no judge has shown that it can tell real text from spoilt.",
        )
    clear = [f"{name} {_interval(found, 2)}" for name, found in own.items() if found.significant]
    text = (
        f"they differ on {'; '.join(clear)}." if clear else f"{NO_DIFFERENCE} on {', '.join(own)}."
    )
    return set(map(_sign, own.values())), text
