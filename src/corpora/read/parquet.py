"""Parquet files."""

from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain, count
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from corpora.batch import BATCH_BYTES, BATCH_ROWS
from corpora.read.files import InputFile
from corpora.read.pieces import Piece, piece_bytes


def cut(file: InputFile, scratch: Path) -> list[Piece]:
    """Runs of row groups. A file whose groups are too large to share out is copied into parts."""
    with file.open() as stream:
        table = _open(stream)
        groups = [table.metadata.row_group(index) for index in range(table.num_row_groups)]
        file.require_sane_size(total := sum(group.total_byte_size for group in groups))
        target = piece_bytes(total)
        if any(group.total_byte_size > 3 * target for group in groups):
            return list(_copy_into_parts(table, target, scratch))
    pieces, start, first_row, size, rows = [], 0, 1, 0, 0
    for stop, group in enumerate(groups, 1):
        size, rows = size + group.total_byte_size, rows + group.num_rows
        if size >= target or stop == len(groups):
            pieces.append(Piece(size, first_row, start, stop))
            start, first_row, size, rows = stop, first_row + rows, 0, 0
    return pieces


def read(file: InputFile, piece: Piece, scratch: Path) -> Iterator[pa.RecordBatch]:
    """The piece's rows, in order."""
    with nullcontext(scratch / piece.part) if piece.part else file.open() as stream:
        table = _open(stream)
        yield from _batches(table, range(piece.start, piece.stop or table.num_row_groups))


def _open(stream: pa.NativeFile | Path) -> pq.ParquetFile:
    return pq.ParquetFile(
        stream, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
    )


def _batches(
    table: pq.ParquetFile, groups: range, limit: int = BATCH_BYTES
) -> Iterator[pa.RecordBatch]:
    # The footer's sizes say little of repeated values, so small reads are joined up to a size.
    waiting, size, rows = [], 0, 0
    sizes = [table.metadata.row_group(index) for index in groups]
    row_bytes = max((group.total_byte_size // (group.num_rows or 1) for group in sizes), default=1)
    step = min(max(BATCH_BYTES // 4 // (row_bytes or 1), 1), 512)
    for batch in table.iter_batches(step, groups, use_threads=False):
        waiting.append(batch)
        size, rows = size + batch.nbytes, rows + len(batch)
        if size >= limit or rows >= BATCH_ROWS:
            yield pa.concat_batches(waiting)
            waiting, size, rows = [], 0, 0
    if waiting:
        yield pa.concat_batches(waiting)


def _copy_into_parts(table: pq.ParquetFile, target: int, scratch: Path) -> Iterator[Piece]:
    batches, first_row = _batches(table, range(table.num_row_groups), limit=0), 1
    for number, first in zip(count(), batches):
        part, size, rows = f"{scratch.name}.{number}.parquet", 0, 0
        options = {"compression": "lz4", "use_dictionary": False, "write_statistics": False}
        with pq.ParquetWriter(scratch.with_name(part), first.schema, **options) as writer:
            for batch in chain([first], batches):
                writer.write_batch(batch)
                size, rows = size + batch.nbytes, rows + len(batch)
                if size >= target:
                    break
        yield Piece(size, first_row, part=part)
        first_row += rows
