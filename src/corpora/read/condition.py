"""A source's `where`: a SQL condition on the input's fields."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl
import pyarrow as pa

from corpora.compiled import Array
from corpora.errors import InputError


class Condition:
    """Raises `InputError` at once if the SQL is anything but one condition."""

    def __init__(self, source: str, sql: str) -> None:
        self._place = f"Source '{source}', where: {sql}"
        unquoted = re.sub(r"'[^']*'|\"[^\"]*\"", "", sql)
        if re.search(r"(?i)\bselect\b|;", unquoted):
            raise self._error("a subquery is not allowed")
        try:
            # Without brackets, polars would take a stray last word for an alias.
            self._expression = pl.sql_expr(f"({sql})")
        except pl.exceptions.PolarsError as error:
            raise self._error(str(error)) from None
        self.fields = sorted(set(self._expression.meta.root_names()))

    def holds(self, columns: Mapping[str, pa.Array], rows: int) -> Array:
        """Whether each row meets it. As in SQL, a comparison with a missing value fails."""
        frame = pl.DataFrame({name: pl.Series(values) for name, values in columns.items()})
        try:
            result = frame.select(self._expression).to_series()
        except pl.exceptions.PolarsError as error:
            result = self._with_types_guessed(frame, error)
        if result.dtype not in (pl.Boolean, pl.Null):
            raise self._error("the result is not true or false")
        return np.broadcast_to(result.cast(pl.Boolean).fill_null(False).to_numpy(), rows)

    def _with_types_guessed(self, frame: pl.DataFrame, error: Exception) -> pl.Series:
        """A CSV's numbers are strings, and a field that these rows lack has no type at all."""
        lacking = [column.name for column in frame if column.null_count() == len(frame)]
        numbers = [
            number
            for column in frame.select(pl.col(pl.String))
            if (number := column.str.strip_chars().cast(pl.Float64, strict=False)).null_count()
            == column.null_count()
        ]
        numeric = frame.with_columns(numbers)
        for guess in (
            numeric,
            *(f.cast(dict.fromkeys(lacking, pl.String)) for f in (frame, numeric)),
        ):
            try:
                return guess.select(self._expression).to_series()
            except pl.exceptions.StructFieldNotFoundError:
                if lacking:
                    return pl.Series([None])
            except pl.exceptions.PolarsError:
                continue
        raise self._error(str(error)) from None

    def _error(self, problem: str) -> InputError:
        return InputError(
            f"{self._place}: {problem.splitlines()[0]}. Write a condition such as year >= 1980 AND "
            "genre = 'novel'; for numbers stored as text, TRY_CAST(year AS INT) >= 1980; "
            "for dates, day >= DATE '1980-01-01'."
        )
