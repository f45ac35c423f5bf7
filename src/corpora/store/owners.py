"""A document's own fields that the product gives a meaning to, however an input spells them."""

import polars as pl

# A placeholder or an empty list is nobody.
_NOBODY = r"^(?:\[[A-Z_]*\]|\{\}|)$"


def stated(schema: pl.Schema, name: str) -> pl.Expr:
    """The field as text, from whichever column has that name in some letter case."""
    columns = [
        pl.col(column).cast(pl.String)
        for column, kind in schema.items()
        if column.strip().lower() == name and kind != pl.Duration
    ]
    return pl.coalesce(*columns, pl.lit(None, pl.String)).str.strip_chars()


def author(schema: pl.Schema) -> pl.Expr:
    name = stated(schema, "author")
    listed = name.str.replace(r'^\["(.*)"\]$', "${1}").str.replace_all('","', "; ", literal=True)
    return pl.when(~name.str.contains(_NOBODY)).then(listed)
