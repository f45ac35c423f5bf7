"""Dealing the buckets out into shards, so that no two shards have a document in common."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from corpora.compiled import Array, compiled
from corpora.dedup.bands import BUCKETS

# About this many candidates go to a shard. Those that buckets connect are never parted.
SHARD_CANDIDATES = 200_000


def deal_buckets(compared: Sequence[Path], documents: int, folder: Path) -> list[int]:
    """Write each shard as pairs of (document, whether it opens a bucket); return their lengths."""
    roots, is_candidate = np.arange(documents, dtype=np.uint32), np.zeros(documents, bool)
    for path in compared:
        _connect(members := np.load(path / BUCKETS), roots)
        is_candidate[members[:, 0]] = True
    shard_of = _shards(roots, is_candidate, SHARD_CANDIDATES)
    lengths: dict[int, int] = {}
    for path in compared:
        members = np.load(path / BUCKETS)
        shards = shard_of[members[:, 0]]
        order = np.argsort(shards, kind="stable")
        numbers, starts = np.unique(shards[order], return_index=True)
        for shard, rows in zip(
            numbers.tolist(), np.split(members[order], starts[1:]), strict=False
        ):
            with (folder / str(shard)).open("ab") as file:
                file.write(rows.data)
            lengths[shard] = lengths.get(shard, 0) + len(rows)
    return [lengths[shard] for shard in range(len(lengths))]


@compiled
def _connect(members: Array, roots: Array) -> None:
    """Union-find, in which a document's parent is never above it."""
    first = 0
    for row in range(len(members)):
        document = members[row, 0]
        while roots[document] != document:
            roots[document] = roots[roots[document]]
            document = roots[document]
        if members[row, 1]:
            first = document
        lowest = min(first, document)
        roots[first], roots[document], first = lowest, lowest, lowest


@compiled
def _shards(roots: Array, is_candidate: Array, room: int) -> Array:
    sizes = np.zeros(len(roots), np.uint32)
    for document in range(len(roots)):
        roots[document] = roots[roots[document]]
        sizes[roots[document]] += is_candidate[document]
    shard = filled = 0
    for document in range(len(roots)):
        if roots[document] == document and sizes[document]:
            if filled >= room:
                shard, filled = shard + 1, 0
            filled += sizes[document]
            # From here on it holds the shard, not the size.
            sizes[document] = shard
        else:
            sizes[document] = sizes[roots[document]]
    return sizes
