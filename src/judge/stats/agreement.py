"""How far raters agree."""

import numpy as np
from scipy import stats

from judge.stats.clustered import Matrix


def spearman(first: Matrix, second: Matrix) -> tuple[float | None, float | None, int]:
    """The correlation, its p, and the texts that both rated. NaN marks a missing score."""
    both = ~np.isnan(first + second)
    if both.sum() < 3 or not np.ptp(first[both]) or not np.ptp(second[both]):
        return None, None, int(both.sum())
    result = stats.spearmanr(first[both], second[both])
    return float(result.statistic), float(result.pvalue), int(both.sum())


def krippendorff_alpha(scores: Matrix) -> float | None:
    """For interval data, as weighted scores are. A row is a rater, and a column a text."""
    counts = (~np.isnan(scores)).sum(0)
    paired, counts = scores[:, counts > 1], counts[counts > 1]
    if not paired.size or np.nanmin(paired) == np.nanmax(paired):
        return None
    within = np.average(np.nanvar(paired, axis=0, ddof=1), weights=counts)
    return float(1 - within / np.nanvar(paired, ddof=1))
