"""Survivors: one greedy pass in order of preference, comparing each document with earlier ones.

A document is removed only in favour of a survivor that it resembles itself. Clustering would
instead merge a chain of gradual rewrites whose ends have nothing in common.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from corpora.compiled import Array, compiled
from corpora.dedup.bands import BUCKETS, SHARD_DOCUMENTS, Banding, find_buckets
from corpora.dedup.signature import SIGNATURE_SIZE
from corpora.engine.workshop import Workshop
from corpora.store.catalog import Catalog

# Templated pages can crowd one bucket without being duplicates; this keeps the time linear.
MAX_SURVIVORS_IN_BUCKET = 256
_SURVIVORS = "survivors.npy"


def find_duplicates(
    workshop: Workshop, catalog: Catalog, eligible: Array, source_ranks: Array, banding: Banding
) -> tuple[Array, Array, Array]:
    """The duplicates among the eligible documents, their survivors, and the equal values of each.

    The survivor is from the source of lowest rank, then the longer, then the lower id.
    """
    shards = 1 + len(eligible) // SHARD_DOCUMENTS
    bands = [
        workshop.task(
            "compare",
            (catalog.key, banding, band, shard),
            partial(find_buckets, catalog.scans, banding, band, shard, shards),
            8 * len(eligible) // shards,
        )
        for band in range(banding.bands + 1)
        for shard in range(shards)
    ]
    workshop.run(bands)
    folders = [task.folder for task in bands]
    work = partial(_choose, catalog, eligible, source_ranks, banding, folders)
    key = (catalog.key, banding, eligible, source_ranks)
    task = workshop.task("deduplicate", key, work, 8 * len(eligible))
    workshop.run_here(task)
    duplicates, survivors, equal = np.load(task.folder / _SURVIVORS)
    return duplicates, survivors, equal


def _choose(
    catalog: Catalog,
    eligible: Array,
    source_ranks: Array,
    banding: Banding,
    bucket_folders: Sequence[Path],
    folder: Path,
) -> None:
    members, buckets, first_bucket = [], [], 0
    for bucket_folder in bucket_folders:
        documents, numbers = np.load(bucket_folder / BUCKETS)
        members.append(documents[eligible[documents]])
        buckets.append(numbers[eligible[documents]] + np.uint32(first_bucket))
        first_bucket += int(numbers.max(initial=0)) + 1
    is_candidate = np.zeros(len(eligible), bool)
    for documents in members:
        is_candidate[documents] = True
    candidates = np.flatnonzero(is_candidate)
    member_of = (np.cumsum(is_candidate, dtype=np.uint32) - np.uint32(1))[np.concatenate(members)]
    starts = np.concatenate([[0], np.cumsum(np.bincount(member_of, minlength=len(candidates)))])
    memberships = np.concatenate(buckets)[np.argsort(member_of, kind="stable")]

    signatures = np.empty((len(candidates), SIGNATURE_SIZE), np.uint32)
    for scan, span in catalog.spans():
        low, high = np.searchsorted(candidates, (span.start, span.stop))
        signatures[low:high] = scan.signatures()[:, candidates[low:high] - span.start].T
    rows = catalog.rows[candidates]
    order = np.lexsort((rows["id"], ~rows["bytes"], source_ranks[rows["source"]]))
    survivors, equal = _greedy(
        order, starts, memberships, first_bucket, signatures, banding.verified_at
    )
    lost = survivors >= 0
    np.save(folder / _SURVIVORS, [candidates[lost], candidates[survivors[lost]], equal[lost]])


@compiled
def _greedy(
    order: Array, starts: Array, buckets: Array, bucket_count: int, signatures: Array, needed: int
) -> tuple[Array, Array]:
    """`buckets[starts[d]:starts[d + 1]]` are document d's. Survivors form a list in each."""
    survivors, most_equal = np.full(len(order), -1), np.zeros(len(order), np.uint8)
    newest, sizes = np.full(bucket_count, -1), np.zeros(bucket_count, np.uint16)
    older, owners = np.empty(len(buckets), np.int64), np.empty(len(buckets), np.uint32)
    compared_with = np.full(len(order), -1)
    listed = 0
    for document in order:
        own = buckets[starts[document] : starts[document + 1]]
        for bucket in own:
            entry = newest[bucket]
            while entry >= 0:
                other, entry = owners[entry], older[entry]
                if compared_with[other] != document:
                    compared_with[other] = document
                    equal = _equal_values(signatures[document], signatures[other])
                    if equal >= needed and equal > most_equal[document]:
                        survivors[document], most_equal[document] = other, equal
        if survivors[document] < 0:
            for bucket in own:
                if sizes[bucket] < MAX_SURVIVORS_IN_BUCKET:
                    owners[listed], older[listed], newest[bucket] = document, newest[bucket], listed
                    sizes[bucket] += 1
                    listed += 1
    return survivors, most_equal


@compiled
def _equal_values(left: Array, right: Array) -> int:
    equal = 0
    for position in range(SIGNATURE_SIZE):
        equal += left[position] == right[position]
    return equal
