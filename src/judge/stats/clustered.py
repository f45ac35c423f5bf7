"""Means and differences whose uncertainty counts both the items and the training seeds.

A model's results are a matrix: a row for each seed, a column for each item (a prompt, a document,
a question), and NaN for a gap. Both are samples from larger populations, so both add variance. The
variance of the mean is that between columns plus that between rows, less the residual that both
contain, with Satterthwaite's degrees of freedom. With one seed it is the paired t-test over items.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Matrix = NDArray[np.float64]
SIGNIFICANCE = 0.05


@dataclass
class Estimate:
    """A value with its 95% interval. With one item, or no spread, there is no interval."""

    value: float
    low: float | None = None
    high: float | None = None
    p: float | None = None
    """Two-sided, for a true value of zero."""
    p_holm: float | None = None
    """`p`, corrected for the other tests of its family."""

    @property
    def significant(self) -> bool:
        return self.p_holm is not None and self.p_holm < SIGNIFICANCE

    def decimals(self, least: int) -> int:
        """Enough to show two digits of the largest of its figures, up to three more."""
        largest = max(abs(x) for x in (self.value, self.low, self.high) if x is not None)
        return next(
            (n for n in range(least, least + 3) if not 0 < largest < 10 ** (1 - n)), least + 3
        )

    def scaled(self, factor: float) -> "Estimate":
        low, high = (end and factor * end for end in (self.low, self.high))
        return replace(self, value=factor * self.value, low=low, high=high)


def estimate(first: Matrix, second: Matrix | None = None) -> Estimate:
    """The mean of `first`, or by how much it exceeds that of `second` on the same items."""
    by_item = np.nanmean(first, 0) - (0 if second is None else np.nanmean(second, 0))
    value, items = float(by_item.mean()), len(by_item)
    if items < 2:
        return Estimate(value)
    terms: list[tuple[Any, int]] = [(by_item.var(ddof=1) / items, items - 1)]
    for matrix in (first, second):
        if matrix is not None and (seeds := len(matrix)) > 1:
            residual, freedom = _residual(matrix)
            terms += [(np.nanmean(matrix, 1).var(ddof=1) / seeds, seeds - 1), (-residual, freedom)]
    if sum(term for term, _ in terms[1:]) <= 0:
        terms = terms[:1]  # A variance between seeds cannot be negative.
    variance = sum(term for term, _ in terms)
    if variance < 1e-24:
        return Estimate(value)  # A few whole-number scores can agree exactly, by luck.
    freedom_of_all = variance**2 / sum(term**2 / freedom for term, freedom in terms)
    # With a term taken off, the formula can fall below the freedom of any of its terms.
    freedom_of_all = max(freedom_of_all, min(freedom for _, freedom in terms))
    error = float(np.sqrt(variance))
    margin = error * float(stats.t.isf(SIGNIFICANCE / 2, freedom_of_all))
    p = 2 * float(stats.t.sf(abs(value) / error, freedom_of_all))
    return Estimate(value, value - margin, value + margin, p)


def _residual(matrix: Matrix) -> tuple[float, int]:
    """The part of the variance between seeds' means that is not the seeds' own."""
    (seeds, items), known = matrix.shape, ~np.isnan(matrix)
    if known.all():
        freedom = (seeds - 1) * (items - 1)
        left = matrix - matrix.mean(0) - matrix.mean(1, keepdims=True) + matrix.mean()
        return float((left**2).sum() / freedom / matrix.size), freedom
    # As on a short sheet. Seeds that share no item differ by all the variance of their items;
    # where they share some, less is taken off, which errs towards a wide interval.
    freedom, apart = int(known.sum()) - seeds, (seeds - known.sum() / items) / (seeds - 1)
    within = np.nansum((matrix - np.nanmean(matrix, 1, keepdims=True)) ** 2) / max(freedom, 1)
    return float(apart * within * np.mean(1 / known.sum(1)) / seeds), max(freedom, 1)


def correct_together(family: Sequence[Estimate]) -> None:
    """Set each estimate's `p_holm`, by Holm's method."""
    tested = sorted(((m.p, m) for m in family if m.p is not None), key=lambda pair: pair[0])
    highest = 0.0
    for rank, (p, member) in enumerate(tested):
        member.p_holm = highest = min(max(highest, p * (len(tested) - rank)), 1.0)
