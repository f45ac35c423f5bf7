"""Sheets of pages for a person to label, and the labels that come back."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from corpora.errors import InputError, listing, suggestion
from corpora.recipe.designs import section_key
from corpora.sections.features import PIECE_BYTES
from corpora.tables import read_table, writable, write_table

# For a page that belongs to no section.
OTHER = "other"
_COLUMNS = dict.fromkeys(("id", "url", "section", "text"), pl.String)


def new_sheet(out: str | Path) -> Path:
    """Refuses a name that is taken, since that file may hold a day's labelling."""
    if (path := writable(out)).exists():
        raise InputError(f"{path} is there already. Give --out a new file.")
    return path


def write_sheet(path: Path, pages: pl.DataFrame, sections: Sequence[str]) -> None:
    """No prediction is shown, as it would sway the labels."""
    rows = pages.select(
        "id",
        pl.col("url").fill_null(""),
        section=pl.lit(""),
        text=pl.col("text").str.head(PIECE_BYTES),
    )
    choices = listing([*sections, OTHER], 100)
    write_table(
        path, rows.to_dicts(), [f"In `section`, write one of: {choices}. Or leave it empty."]
    )


def read_labels(
    sheets: Iterable[Path], sections: Sequence[str], others: bool = False
) -> pl.DataFrame:
    """The pages that were labelled; with `others`, also those said to be in no section."""
    spellings = {OTHER: OTHER} | {section_key(name): name for name in sections}
    pages = []
    for path in sheets:
        rows = read_table(path, {"section", "text"}.issubset, "section and text")
        if not (labelled := [row for row in rows if row.text("section")]):
            raise InputError(f"{path}: no page has a label yet. Fill in the column `section`.")
        for row in labelled:
            label = row.text("section")
            if not sections:
                spellings.setdefault(section_key(label), label)
            if not (name := spellings.get(section_key(label))):
                hint = suggestion(label, spellings.values())
                raise InputError(f"{row.place}: there is no section '{label[:40]}'. {hint}")
            if others or name != OTHER or OTHER in sections:
                pages.append((row.text("id"), row.text("url") or None, name, row.required("text")))
    return pl.DataFrame(pages, _COLUMNS, orient="row")
