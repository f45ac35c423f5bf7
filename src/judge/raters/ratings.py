"""The tidy table of ratings, from judges and from people."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from corpora.errors import InputError
from judge.tables import Row, read_table

COLUMNS = ("model", "task", "sample", "criterion", "rater", "score")
_BLANK = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")


class Rating(NamedTuple):
    rater: str
    criterion: str
    model: str
    seed: str
    task: str
    sample: str
    score: float | None
    check: str
    """For a judge: `passed`, `failed` or `unchecked`."""


def read_score(row: Row, column: str) -> float | None:
    """A score from 1 to 5, so a comma in it can only be a decimal one."""
    if (text := row.text(column)).lower() in _BLANK:
        return None
    if re.fullmatch(r"\d(?:[.,]\d+)?", text) and 1 <= (score := float(text.replace(",", "."))) <= 5:
        return score
    raise InputError(
        f"{row.place}: {column} is '{text[:40]}'. Write a number from 1 to 5, or leave it empty."
    )


def read_ratings(paths: Sequence[Path]) -> list[Rating]:
    """Names that differ only in letter case are one. A rating given twice must agree."""
    spellings: dict[tuple[str, str], str] = {}
    found: dict[tuple[str, ...], tuple[Rating, str]] = {}

    def name(row: Row, column: str) -> str:
        text = row.required(column)
        return spellings.setdefault((column, text.casefold()), text)

    for path in paths:
        for row in read_table(path, set(COLUMNS).issubset, ", ".join(COLUMNS)):
            rater, model, task, sample = (
                name(row, c) for c in ("rater", "model", "task", "sample")
            )
            key = (
                rater,
                row.required("criterion").casefold(),
                model,
                row.text("seed"),
                task,
                sample,
            )
            rating = Rating(*key, read_score(row, "score"), row.text("check").lower())
            earlier, place = found.setdefault(key, (rating, row.place))
            if earlier.score != rating.score:
                raise InputError(
                    f"{row.place}: {rater} has rated this text's {rating.criterion} otherwise at "
                    f"{place}. Remove one, or tell the raters or models apart."
                )
    if not found:
        raise InputError(f"{paths[0]} holds no rating. Make some with `corpora judge`.")
    return [rating for rating, _ in found.values()]
