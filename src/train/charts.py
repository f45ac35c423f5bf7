"""A run's metrics as pictures: loss.png, and TensorBoard's events."""

import math
import warnings
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from train.folder import Metrics

_MOST_POINTS, _MOST_SECTIONS = 200, 10


def plot_losses(rows: list[Metrics], path: Path) -> None:
    measured = [row for row in rows if "sections" in row]
    figure = Figure(figsize=(11 if measured else 6, 4.2), layout="constrained")
    panels = figure.subplots(1, 2 if measured else 1, squeeze=False, sharex=True)[0]
    _draw_losses(panels[0], rows, measured)
    if measured:
        _draw_sections(panels[1], measured)
    for panel in panels:
        panel.set_xlabel("tokens")
        panel.set_xlim(left=0)
        panel.xaxis.set_major_formatter(_Tokens(sep=""))
        panel.grid(alpha=0.25)
        panel.spines[["top", "right"]].set_visible(False)
    partial = path.with_suffix(".tmp")
    with warnings.catch_warnings(action="ignore"):  # A section's script may lack glyphs.
        figure.savefig(partial, dpi=110, format="png")
    partial.replace(path)


class _Tokens(EngFormatter):
    ENG_PREFIXES = {**EngFormatter.ENG_PREFIXES, 9: "B"}


def _draw_losses(panel: Axes, rows: list[Metrics], measured: list[Metrics]) -> None:
    width = math.ceil(len(rows) / _MOST_POINTS)
    points = np.array([(row["tokens"], row["loss"]) for row in rows])
    means = np.array([points[at : at + width].mean(0) for at in range(0, len(rows), width)])
    label = f"training, mean of {width} steps" if width > 1 else "training"
    panel.plot(
        *means.T, color="0.55", linewidth=1, marker="." if len(rows) < 2 else "", label=label
    )
    if measured:
        tokens, losses = ([row[key] for row in measured] for key in ("tokens", "heldout_loss"))
        panel.plot(tokens, losses, "o-", color="black", markersize=4, label="held-out")
    panel.set(title="Loss", ylabel="nats per token")
    panel.legend(frameon=False)


def _draw_sections(panel: Axes, measured: list[Metrics]) -> None:
    sections = list(measured[-1]["sections"])
    shown, lines = sections[:_MOST_SECTIONS], []
    for section in shown:
        rows = [row for row in measured if section in row["sections"]]
        bits = [row["sections"][section]["bits_per_byte"] for row in rows]
        lines += panel.plot([row["tokens"] for row in rows], bits, "o-", markersize=3)
    which = "section" if shown == sections else f"the first {len(shown)} sections"
    panel.set(title=f"Held-out text, by {which}", ylabel="bits per byte")
    for text in panel.legend(lines, shown, frameon=False).get_texts():
        text.set_parse_math(False)


class Board:
    """Writes TensorBoard events. Those after `step`, from an earlier try, are superseded."""

    def __init__(self, folder: Path, step: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._writer = SummaryWriter(str(folder), purge_step=step + 1, flush_secs=10)

    def add(self, row: Metrics) -> None:
        scalars = {key: value for key, value in row.items() if key not in ("step", "sections")}
        for section, figures in row.get("sections", {}).items():
            scalars |= {f"{key}/{section}": figures[key] for key in ("loss", "bits_per_byte")}
        for key, value in scalars.items():
            self._writer.add_scalar(key, value, row["step"])

    def close(self) -> None:
        self._writer.close()
