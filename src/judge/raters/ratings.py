"""The tidy table of ratings, from judges and from people."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from corpora.errors import InputError, listing
from corpora.tables import Row, read_table, replaceable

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
    with suppress(ValueError):
        if 1 <= (score := float(text.replace(",", "."))) <= 5:
            return score
    raise InputError(
        f"{row.place}: {column} is '{text[:40]}'. Write a number from 1 to 5, or leave it empty."
    )


def read_ratings(paths: Sequence[Path]) -> list[Rating]:
    """Names that differ only in letter case are one. A rating given twice must agree."""
    spellings: dict[tuple[str, str], str] = {}
    found: dict[tuple[str, ...], tuple[Rating, str]] = {}
    known: dict[tuple[str, ...], tuple[str, str]] = {}

    def name(row: Row, column: str) -> str:
        text = unicodedata.normalize("NFKC", row.required(column))
        return spellings.setdefault((column, text.casefold()), text)

    for path in paths:
        for row in read_table(path, set(COLUMNS).issubset, ", ".join(COLUMNS)):
            model, task, sample, criterion, rater = [name(row, column) for column in COLUMNS[:-1]]
            key = (rater, criterion.casefold(), model, row.text("seed"), task, sample)
            rating = Rating(*key, read_score(row, "score"), row.text("check").lower())
            _require_same_text(known, key[2:], row)
            earlier, place = found.setdefault(key, (rating, row.place))
            if earlier.score != rating.score:
                raise InputError(
                    f"{row.place}: {rater} has rated this text's {rating.criterion} otherwise at "
                    f"{place}. Remove one, or tell the raters or models apart."
                )
    if not found:
        raise InputError(f"{paths[0]} holds no rating. Make some with `corpora judge`.")
    return [rating for rating, _ in found.values()]


def _require_same_text(
    known: dict[tuple[str, ...], tuple[str, str]], text: tuple[str, ...], row: Row
) -> None:
    """`text` is a model, seed, task and sample. Ratings of it must be ratings of one text."""
    seeded, place = known.setdefault(text[:1], (text[1], row.place))
    if bool(seeded) != bool(text[1]):
        raise InputError(
            f"{row.place}: '{text[0]}' has a seed either here or at {place}, but not at both. "
            "Add the `seed` of each text."
        )
    if text_id := row.text("text_id"):
        earlier, place = known.setdefault(text, (text_id, row.place))
        if earlier != text_id:
            raise InputError(
                f"{row.place}: this rates another text than {place}, under the same model, task "
                "and sample. The texts were generated again; compare the files apart."
            )


def ratings_file(out: str | Path, raters: Sequence[str]) -> Path:
    """Refuses a file in which anything but these raters' earlier ratings would be lost."""
    path, rows = replaceable(out, COLUMNS)
    if others := {row.text("rater") for row in rows} - set(raters):
        raise InputError(
            f"{path} holds the ratings of {listing(sorted(others))}. Give --out another file; "
            "`corpora compare` takes several."
        )
    return path
