"""The report's plots, as data URLs."""

import base64
import io
import warnings
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from judge.stats.clustered import Estimate
from judge.stats.compare import Comparison
from judge.study.bits import BitsRow

Curves = dict[str, list[list[tuple[float, float]]]]
"""For each arm and seed: tokens, and held-out bits per byte."""


def _literal(name: str) -> str:
    """Otherwise matplotlib reads text between dollar signs as a formula."""
    return name.replace("$", r"\$")


def _finished(figure: Figure) -> str:
    for panel in figure.axes:
        panel.spines[["top", "right"]].set_visible(False)
    image = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # A name's script may lack glyphs.
        figure.savefig(image, format="png", dpi=150)
    return f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"


def _intervals(panel: Axes, rows: dict[str, Estimate | None], colours: Sequence[str]) -> None:
    for place, (found, colour) in enumerate(zip(rows.values(), colours, strict=True)):
        if found and found.low is not None and found.high is not None:
            panel.hlines(place, found.low, found.high, colour, linewidth=2)
        if found:
            panel.plot(found.value, place, "o", color=colour)
    panel.set_yticks(range(len(rows)), map(_literal, rows))
    panel.set_ylim(len(rows) - 0.5, -0.5)
    panel.xaxis.set_major_locator(MaxNLocator(5))
    panel.grid(axis="x", alpha=0.25)


def _panels(count: int, rows: int) -> tuple[Figure, list[Axes]]:
    lines, columns = -(-count // 3), min(count, 3)
    figure = Figure(figsize=(10, lines * (1.1 + 0.32 * rows)), layout="constrained")
    panels = list(figure.subplots(lines, columns, sharey=True, squeeze=False).flat)
    for spare in panels[count:]:
        spare.set_visible(False)
    return figure, panels


def bits_differences(rows: Sequence[BitsRow]) -> str:
    first, *others = rows[0].bits_per_byte
    figure, panels = _panels(len(others), len(rows))
    for number, (other, panel) in enumerate(zip(others, panels, strict=False), 1):
        found = {row.part: row.differences.get(other) for row in rows}
        _intervals(panel, found, [f"C{number}"] * len(rows))
        panel.axvline(0, color="black", linewidth=0.8)
        panel.set_title(_literal(f"{first} − {other}"))
        panel.set_xlabel(_literal(f"bits per byte; left of zero, {first} is better"), fontsize=9)
    if len(others) > 1:
        figure.supxlabel("Each panel has its own scale.", fontsize=9)
    return _finished(figure)


def mean_ratings(comparison: Comparison, rater: str) -> str:
    means = [mean for mean in comparison.means if mean.rater == rater]
    models = list(dict.fromkeys(mean.model for mean in comparison.means))
    criteria = list(dict.fromkeys(mean.criterion for mean in means))
    figure, panels = _panels(len(criteria), len(models))
    for criterion, panel in zip(criteria, panels, strict=False):
        found = {mean.model: mean.clustered for mean in means if mean.criterion == criterion}
        _intervals(panel, {m: found.get(m) for m in models}, [f"C{n}" for n in range(len(models))])
        doubt = comparison.doubts.get(rater, {}).get(criterion)
        panel.set(title=_literal(criterion) + (f" ({doubt})" if doubt else ""), xlim=(0.9, 5.1))
        panel.set_xticks(range(1, 6))
    figure.supxlabel(_literal(f"mean score from {rater}, with 95% intervals"), fontsize=10)
    return _finished(figure)


def learning_curves(curves: Curves) -> str:
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    panel, lines = figure.subplots(), {}
    for number, (arm, seeds) in enumerate(curves.items()):
        for points in seeds:
            millions, losses = [tokens / 1e6 for tokens, _ in points], [loss for _, loss in points]
            (lines[arm],) = panel.plot(millions, losses, ".-", color=f"C{number}", linewidth=1)
    panel.set(xlabel="millions of tokens", ylabel="bits per byte")
    panel.grid(alpha=0.25)
    panel.legend(lines.values(), lines, frameon=False)
    return _finished(figure)
