"""How good predictions are: precision, recall, confusion and calibration."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

_BINS = 10


@dataclass(frozen=True)
class SectionScore:
    section: str
    documents: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class OutletScore:
    outlet: str
    documents: int
    accuracy: float
    taken_for: str
    """The section most often predicted."""


@dataclass(frozen=True)
class Bin:
    """The documents whose confidence is in one tenth of the range."""

    confidence: float
    accuracy: float
    documents: int


@dataclass
class Evaluation:
    """Every document was predicted by a model that had seen nothing of its outlet."""

    documents: int
    accuracy: float
    macro_f1: float
    macro_f1_by_outlet: float
    """With the same weight for each outlet, however many documents it has."""
    min_confidence: float
    coverage: float
    """The share of documents at `min_confidence` or above."""
    confident_precision: float | None
    calibration_error: float
    sections: list[SectionScore]
    confusion: dict[str, dict[str, int]]
    """Documents by true section, then by predicted one."""
    calibration: list[Bin]
    outlets: list[OutletScore]
    notes: list[str] = field(default_factory=list)


def scored(rows: pl.DataFrame, min_confidence: float) -> Evaluation:
    """From the columns outlet, section, predicted and confidence."""
    rows = rows.with_columns(right=pl.col("section") == pl.col("predicted"))
    names = sorted({*rows["section"].unique(), *rows["predicted"].unique()})
    counts = _confusion(rows, names, pl.len())
    evenly = _confusion(
        rows.with_columns(n=pl.len().over("outlet")), names, (1 / pl.col("n")).sum()
    )
    sections = _section_scores(counts, names)
    right, confidence = pl.col("right").mean(), pl.col("confidence")
    tenth = (confidence * _BINS).floor().clip(upper_bound=_BINS - 1).alias("tenth")
    bins = rows.group_by(tenth).agg(confidence.mean(), right, pl.len()).sort("tenth").drop("tenth")
    calibration = [Bin(*row) for row in bins.iter_rows()]
    commonest = pl.col("predicted").mode().sort().first()
    outlets = rows.group_by("outlet").agg(pl.len(), right, commonest).sort("outlet")
    confident = rows.filter(confidence >= min_confidence)
    return Evaluation(
        documents=len(rows),
        accuracy=rows.select(right).item(),
        macro_f1=float(np.mean([score.f1 for score in sections])),
        macro_f1_by_outlet=float(np.mean([score.f1 for score in _section_scores(evenly, names)])),
        min_confidence=min_confidence,
        coverage=len(confident) / len(rows),
        confident_precision=confident.select(right).item(),
        calibration_error=sum(abs(b.confidence - b.accuracy) * b.documents for b in calibration)
        / len(rows),
        sections=sections,
        confusion={
            name: dict(zip(names, row.astype(int).tolist(), strict=True))
            for name, row in zip(names, counts, strict=True)
            if row.any()
        },
        calibration=calibration,
        outlets=[OutletScore(*row) for row in outlets.iter_rows()],
    )


def _confusion(rows: pl.DataFrame, names: list[str], weight: pl.Expr) -> np.ndarray:
    table = np.zeros((len(names), len(names)))
    for true, predicted, n in rows.group_by("section", "predicted").agg(weight.alias("w")).rows():
        table[names.index(true), names.index(predicted)] = n
    return table


def _section_scores(table: np.ndarray, names: list[str]) -> list[SectionScore]:
    """For the sections that have documents."""
    scores = []
    for n, name in enumerate(names):
        hits, true, given = float(table[n, n]), float(table[n].sum()), float(table[:, n].sum())
        if true:
            rates = (hits / (given or 1), hits / true, 2 * hits / (true + given))
            scores.append(SectionScore(name, int(true), *rates))
    return scores
