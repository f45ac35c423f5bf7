"""Candidates: documents whose signatures agree on a whole band fall into one bucket.

Groups of scans sort their band keys, and each shard then gathers one range of keys from them all.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from corpora.compiled import Array
from corpora.dedup.signature import SIGNATURE_SIZE
from corpora.store.scanned import Scanned

BUCKETS = "buckets.npy"
_KEYS, _DOCUMENTS = "keys.npy", "documents.npy"
_MIX = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Banding:
    """How candidates are found, and how many equal values confirm one."""

    bands: int = 16
    rows: int = 7
    verified_at: int = 84

    @classmethod
    def for_similarity(cls, similarity: float | None) -> "Banding":
        """The banding for a user's threshold."""
        if similarity is None:
            return cls()
        from datasketch import MinHashLSH

        # Verification removes false candidates, so a miss weighs far more than one of those.
        index = MinHashLSH(min(similarity, 0.95), SIGNATURE_SIZE, weights=(0.1, 0.9))
        return cls(index.b, index.r, math.ceil(similarity * SIGNATURE_SIZE))


def band_keys(signatures: Array, bands: int, rows: int) -> Array:
    """A key for each signature and band. Keys of different bands differ."""
    keys = np.tile(np.arange(1, bands + 1, dtype=np.uint64) * _MIX, (len(signatures), 1))
    for row in range(rows):
        keys ^= signatures[:, row : bands * rows : rows]
        keys *= _MIX
    return keys


def sort_keys(scans: Sequence[Scanned], eligible: Array, banding: Banding, folder: Path) -> None:
    """The hash of the whole text is one more key, so that exact copies always meet."""
    parts = [
        np.c_[band_keys(scan.signatures(), banding.bands, banding.rows), scan.catalog()["text"]]
        for scan in scans
    ]
    keys = np.concatenate(parts)[eligible].ravel()
    order = np.argsort(keys)
    np.save(folder / _KEYS, keys[order])
    np.save(
        folder / _DOCUMENTS,
        np.flatnonzero(eligible).astype(np.uint32)[order // (banding.bands + 1)],
    )


def find_buckets(groups: Sequence[tuple[Path, int]], shard: int, shards: int, folder: Path) -> None:
    """Save the buckets of one range of keys that hold several documents.

    Each group is a folder of sorted keys, and the number of its first document.
    """
    low, high = (np.uint64(2**64 * n // shards - (n > shard)) for n in (shard, shard + 1))
    all_keys, all_documents = [], []
    for group, first in groups:
        keys = np.load(group / _KEYS, mmap_mode="r")
        own = slice(np.searchsorted(keys, low), np.searchsorted(keys, high, "right"))
        all_keys.append(np.array(keys[own]))
        all_documents.append(np.load(group / _DOCUMENTS, mmap_mode="r")[own] + np.uint32(first))
    keys = np.concatenate(all_keys)
    order = np.argsort(keys, kind="stable")
    keys, documents = keys[order], np.concatenate(all_documents)[order]
    opens = np.ones(len(keys), bool)
    opens[1:] = keys[1:] != keys[:-1]
    shared = ~(opens & np.roll(opens, -1))
    np.save(folder / BUCKETS, np.stack([documents[shared], opens[shared]], axis=1))
