"""A sample spread across the inputs, as small files that each stand for a known multiple."""

import io
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic_core import to_json

from corpora.disk import stamp
from corpora.read import archives
from corpora.read.endings import ARCHIVES, WITH_OWN_FIELDS
from corpora.read.files import InputFile
from corpora.read.inventory import Inventory
from corpora.read.pieces import Piece, Row
from corpora.read.survey import reader

SHARE, MAX_BYTES = 0.08, 64 << 20
# Less than a block of a compressed file cannot be read.
_UNIT, _READ = 48 << 10, 4 << 10
_MAX_UNITS, _WINDOWS, _LEAST_PART = 400, 16, 0.75
# How far back zstd finds repeats, at some of its levels.
_ZSTD_REACH = {1: 128 << 10, 3: 1 << 20, 9: 4 << 20}
_DIVISIBLE = (*WITH_OWN_FIELDS, *ARCHIVES, "warc")


@dataclass
class Taken:
    """What one file gave."""

    copy: InputFile
    scale: float
    """How many times as much there is of what it stands for."""
    from_start: bool = False
    """Whether it is the start of a file that allows no jumps."""
    for_others: bool = False
    """Whether it also stands for files of which nothing was read."""


class _Enough(Exception):
    pass


class _Metered:
    """A file system of one file, which counts what is read and can stop its reader."""

    def __init__(self, file: InputFile) -> None:
        self._file, self.bytes = file, 0
        self.stop_at, self.position = float("inf"), 0

    def open(self, path: str, mode: str) -> Any:
        return _Stream((self._file.filesystem or io).open(path, mode), self, self._file.compression)


class _Stream(io.RawIOBase):
    def __init__(self, stream: Any, meter: _Metered, compression: str | None) -> None:
        self._stream, self._meter, self._step = stream, meter, _READ if compression else 1 << 62

    def read(self, size: int = -1) -> bytes:
        if self._stream.tell() >= self._meter.stop_at:
            raise _Enough
        data: bytes = self._stream.read(min(size, self._step))
        self._meter.bytes += len(data)
        self._meter.position = self._stream.tell()
        return data

    def seek(self, offset: int, whence: int = 0) -> int:
        return int(self._stream.seek(offset, whence))

    def readable(self) -> bool:
        return True

    seekable = readable

    def close(self) -> None:
        self._stream.close()
        super().close()


class Sample:
    """Every source is read at even steps. Inputs of up to `whole_bytes` are read whole."""

    def __init__(self, inventories: Sequence[Inventory], folder: Path, whole_bytes: int) -> None:
        self._folder, self._numbers = folder, count()
        self.total_bytes = sum(file.size for found in inventories for file in found.files)
        self.bytes_read, self.seconds = 0, 0.0
        """`seconds` is what parsing all of the inputs would take, apart from tables."""
        self.is_whole = self.total_bytes <= whole_bytes
        budget = self.total_bytes if self.is_whole else min(SHARE * self.total_bytes, MAX_BYTES)
        self.taken = [
            [replace(t, for_others=pick[2] > 1.01) for pick in picks for t in self._take(*pick)]
            for picks in _allotted([found.files for found in inventories], budget)
        ]

    def _take(self, file: InputFile, quota: int, scale: float) -> Iterator[Taken]:
        """`scale` is the multiple that the whole file stands for."""
        meter = _Metered(file)
        metered = replace(file, filesystem=meter)
        if file.format in ARCHIVES:
            yield from self._members(metered, meter, quota, scale)
        elif quota >= file.size or file.format not in _DIVISIBLE:
            meter.bytes = file.size
            yield Taken(file, scale)
        else:
            path, started = self._folder / f"{next(self._numbers)}", time.perf_counter()
            is_table = file.format == "parquet"
            part = (_row_groups if is_table else _rows)(metered, meter, quota, path)
            self.seconds += (time.perf_counter() - started) * scale / part * (file.format == "warc")
            own: dict[str, Any] = {"format": "parquet" if is_table else "jsonl", "encoding": None}
            copy = replace(_local(file, path), compression=None, **own)
            yield Taken(copy, scale / part, from_start=not is_table and not _allows_jumps(file))
        self.bytes_read += 0 if file.archive else meter.bytes

    def _members(
        self, file: InputFile, meter: _Metered, quota: int, scale: float
    ) -> Iterator[Taken]:
        first, part = [], 1.0
        for member in archives.members(file, self._folder / f"{next(self._numbers)}", []):
            first.append(member)
            if quota <= meter.position < file.size:
                part = meter.position / file.size
                break
        budget = sum(member.size for member in first) * min(1, quota / (part * file.size))
        for member, own, times in _allotted([first], budget)[0]:
            for taken in self._take(member, own, times * scale / part):
                copy = _local(taken.copy, Path(taken.copy.path))
                yield Taken(copy, taken.scale, taken.from_start or part < 1)


def _local(file: InputFile, path: Path) -> InputFile:
    own = {"size": path.stat().st_size, "stamp": stamp(path)}
    return replace(file, path=str(path), filesystem=None, archive=None, sha256=None, **own)  # type: ignore[arg-type]


def _allotted(
    sources: Sequence[Sequence[InputFile]], budget: float
) -> list[list[tuple[InputFile, int, float]]]:
    """For each source: the files to read, how many bytes of each, and what each stands for."""
    sizes = [np.array([file.size for file in files], float) for files in sources]
    total = sum(own.sum() for own in sizes)
    if budget >= total:
        return [[(file, file.size, 1.0) for file in files if file.size] for files in sources]
    share, unit = budget / total, max(_UNIT, budget / _MAX_UNITS)
    smallest = [
        np.array([min(f.size, unit) if f.format in _DIVISIBLE else f.size for f in files], float)
        for files in sources
    ]
    # Books that have to be read whole must not starve the other sources.
    floors = [_LEAST_PART * share * all(f.format in _DIVISIBLE for f in files) for files in sources]
    for _ in range(40):
        plans = [
            _plan(size, least, max(share, floor))
            for size, least, floor in zip(sizes, smallest, floors, strict=True)
        ]
        if sum(quotas.sum() for quotas, _ in plans) <= budget:
            break
        share *= 0.95
    return [
        [(files[n], int(quotas[n]), float(scales[n])) for n in np.flatnonzero(quotas).tolist()]
        for files, (quotas, scales) in zip(sources, plans, strict=True)
    ]


def _plan(sizes: np.ndarray, least: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    """A file is picked with a chance that goes with its size, and a large one for sure."""
    chances = np.minimum(1, sizes * share / np.maximum(least, 1))
    unsure = (chances > 0) & (chances < 1)
    if unsure.any():
        chances[unsure] /= min(1, chances[unsure].sum())
    picked = np.diff(np.floor(np.cumsum(chances * unsure) + 0.5), prepend=0) > 0
    scales = np.where(unsure, 1 / np.maximum(chances, 1e-12), 1)
    if picked.any():
        scales[unsure] *= sizes[unsure].sum() / (sizes * scales)[picked].sum()
    return np.maximum(least, sizes * share) * (picked | (sizes > 0) & ~unsure), scales


def _allows_jumps(file: InputFile) -> bool:
    return file.format == "jsonl" and file.is_plain


def _rows(file: InputFile, meter: _Metered, quota: int, path: Path) -> float:
    """Save rows as JSON Lines. Returns what part of the file they are."""
    windows = int(np.clip(quota // (2 * _UNIT), 1, _WINDOWS)) if _allows_jumps(file) else 1
    covered = 0.0
    with path.open("wb") as copy:
        for window in range(windows):
            start = (file.size - quota) * (2 * window + 1) // (
                2 * windows
            ) + quota * window // windows
            start *= _allows_jumps(file)
            part: float
            rows, size, meter.stop_at = 0, 0, float("inf")
            try:
                for row in reader(file).read(file, Piece(0, 1 + bool(start), start), path):
                    if start and row.number == 2:  # The end of a line.
                        continue
                    copy.write(_line(file, row))
                    rows, size, reached = rows + 1, size + row.size, meter.position - start
                    # The reader is stopped when it next asks for bytes, so none are wasted.
                    if reached + _UNIT / 2 >= quota / windows:
                        meter.stop_at = 0
                part = meter.position - start
            except _Enough:
                # Half a row, on average, was read and not finished.
                part = reached * rows / (rows + 0.5)
            covered += size if _allows_jumps(file) else part
    part = max(covered, 1) / file.size
    return part / _later_gain(path, part, covered) if file.compression == "zstd" else part


def _later_gain(start: Path, part: float, packed: float) -> float:
    """How much better zstd packs a whole file than its start, having more to refer back to.

    What it gains from the start's halves to their whole is taken for each further doubling.
    """
    text = start.read_bytes()[: max(_ZSTD_REACH.values())]

    def size(data: bytes, level: int) -> int:
        return len(pa.Codec("zstd", level).compress(data))

    ratio = packed / max(start.stat().st_size, 1)
    level = min(_ZSTD_REACH, key=lambda level: abs(size(text, level) - ratio * len(text)))
    parts = (text, text[: len(text) // 2], text[len(text) // 2 :])
    whole, first, second = (size(data, level) for data in parts)
    doublings = np.log2(min(1 / part, _ZSTD_REACH[level] / max(len(text), 1)))
    return float(((first + second) / whole) ** max(doublings, 0))


def _line(file: InputFile, row: Row) -> bytes:
    fields = row.fields
    if file.format == "warc" and "text" in fields:
        fields[file.text_field] = fields.pop("text")
    return b"" if row.fault else to_json(fields) + b"\n"


def _row_groups(file: InputFile, meter: _Metered, quota: int, path: Path) -> float:
    """Save the first rows of row groups at even steps. Returns what part of the rows they are."""
    with file.open() as stream:
        table = pq.ParquetFile(stream, buffer_size=_UNIT, pre_buffer=False)
        groups, total, taken = table.num_row_groups, table.metadata.num_rows, 0
        # A group costs at least one page, of up to a megabyte.
        windows = int(np.clip(quota // (2 << 20), 1, max(min(groups, _WINDOWS), 1)))
        wanted = max(total * quota // file.size // windows, 1)
        with pq.ParquetWriter(path, table.schema_arrow) as writer, suppress(StopIteration):
            for window in range(windows if total else 0):
                rest = range(
                    (groups - groups * quota // file.size) * (2 * window + 1) // (2 * windows),
                    groups,
                )
                limit = groups * (window + 1) // windows if window + 1 < windows else groups
                own = [group for group in rest if group < max(limit, rest[0] + 1)]
                writer.write(rows := next(table.iter_batches(wanted, own, use_threads=False)))
                taken += len(rows)
    return max(taken, 1) / max(int(total), 1)
