"""Pieces of files, which are the units of parallel work, and the rows read from them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

MAX_DOCUMENT_BYTES = 32 << 20
TOO_LARGE = ("too_large", "over 32 MiB; split it into chapters")


@dataclass(frozen=True)
class Piece:
    """A run of rows in one file. It depends on the file alone, never on the number of workers."""

    weight: int
    """About how many bytes it holds once unpacked."""
    first_row: int = 1
    start: int = 0
    stop: int | None = None
    """Bytes of a JSONL file, or row groups of a Parquet file."""
    part: str | None = None
    """A scratch file that holds the piece, when the input allows no jump to it."""


class Row(NamedTuple):
    """One input document: its fields, or the reason and detail of why it has none."""

    number: int
    fields: dict[str, Any]
    size: int
    fault: tuple[str, str] | None = None


def piece_bytes(unpacked_size: int) -> int:
    """The size of a file's pieces: enough of them for several workers, none of them tiny."""
    return min(max(unpacked_size // 8, 2 << 20), 32 << 20)
