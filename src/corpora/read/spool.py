"""Parts of a large file that allows no jumps, set down in order so that workers can share it."""

import io
import pickle
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path

import pyarrow as pa

from corpora.read.files import InputFile
from corpora.read.pieces import Piece, Row, piece_bytes


def spooled(file: InputFile, rows: Iterator[Row], scratch: Path) -> list[Piece]:
    """A small file is one piece, and is not read here."""
    expected = file.unpacked_size()
    if expected < 3 * (target := piece_bytes(expected)):
        return [Piece(expected)]
    pieces, total = [], 0
    for number, first in zip(count(), rows):
        part, size = f"{scratch.name}.{number}.lz4", 0
        with pa.output_stream(scratch.with_name(part), buffer_size=1 << 20) as stream:
            for row in chain([first], rows):
                stream.write(pickle.dumps(tuple(row)))
                if (size := size + row.size + 100) >= target:
                    break
        file.require_sane_size(total := total + size)
        pieces.append(Piece(size, first.number, part=part))
    return pieces


def replayed(part: Path) -> Iterator[Row]:
    with io.BufferedReader(pa.input_stream(part), 1 << 20) as stream:
        while stream.peek(1):
            yield Row(*pickle.load(stream))
