"""Candidates: documents whose signatures agree on a whole band fall into one bucket."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from corpora.compiled import Array
from corpora.dedup.signature import SIGNATURE_SIZE
from corpora.store.scanned import Scanned

BUCKETS = "buckets.npy"
# One task sorts about this many keys at most.
SHARD_DOCUMENTS = 1 << 23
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


def find_buckets(
    scans: Sequence[Scanned], banding: Banding, band: int, shard: int, shards: int, folder: Path
) -> None:
    """Save the buckets of one band's shard that hold several documents.

    The band after the last is the hash of the whole text, so exact copies always meet.
    """
    all_keys, all_documents, first = [], [], 0
    for scan in scans:
        keys = _band_keys(scan, banding, band)
        own = np.flatnonzero((keys >> 32) % shards == shard)
        all_keys.append(keys[own])
        all_documents.append(first + own)
        first += len(keys)
    keys = np.concatenate(all_keys)
    order = np.argsort(keys)
    keys, documents = keys[order], np.concatenate(all_documents)[order]
    opens = np.ones(len(keys), bool)
    opens[1:] = keys[1:] != keys[:-1]
    shared = ~(opens & np.roll(opens, -1))
    buckets = np.cumsum(opens[shared]) - 1
    np.save(folder / BUCKETS, np.stack([documents[shared], buckets]).astype(np.uint32))


def _band_keys(scan: Scanned, banding: Banding, band: int) -> Array:
    if band == banding.bands:
        return np.array(scan.catalog()["text"])
    return band_keys(scan.signatures()[band * banding.rows : (band + 1) * banding.rows])


def band_keys(values: Array) -> Array:
    """One key for each column of a band's MinHash values."""
    keys = np.zeros(values.shape[1], np.uint64)
    for row in values:
        keys = (keys ^ row) * _MIX
    return keys
