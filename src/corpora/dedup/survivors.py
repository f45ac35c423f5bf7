"""Survivors: one greedy pass in order of preference, comparing each document with earlier ones.

A document is removed only in favour of a survivor that it resembles itself. Clustering would
instead merge a chain of gradual rewrites whose ends have nothing in common.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from corpora.compiled import Array, compiled
from corpora.dedup.bands import Banding, find_buckets, sort_keys
from corpora.dedup.clusters import deal_buckets
from corpora.dedup.signature import SIGNATURE_SIZE
from corpora.engine.fingerprint import fingerprint
from corpora.engine.workshop import Workshop
from corpora.store.catalog import Catalog
from corpora.store.scanned import Scanned

# Templated pages can crowd one bucket without being duplicates; this keeps the time linear.
MAX_SURVIVORS_IN_BUCKET = 256
# One task sorts about this many keys.
TASK_KEYS = 4 << 20
_SURVIVORS = "survivors.npy"
# A scan, the number of its first document, and its source's rank.
_Ranked = tuple[Scanned, int, int]


def find_duplicates(
    workshop: Workshop, catalog: Catalog, eligible: Array, source_ranks: Array, banding: Banding
) -> Iterator[Array]:
    """In parts: the duplicates among the eligible, their survivors, and the equal values of each.

    The survivor is from the source of lowest rank, then the longer, then the lower id.
    """
    keys, groups = banding.bands + 1, []
    for scans, span in _groups(catalog, TASK_KEYS // keys):
        key = ([scan.folder.name for scan in scans], eligible[span], banding)
        work = partial(sort_keys, scans, eligible[span], banding)
        groups.append(
            (workshop.task("band", key, work, 8 * keys * (span.stop - span.start)), span.start)
        )
    workshop.run([task for task, _ in groups])

    shards, places = (
        1 + keys * len(eligible) // TASK_KEYS,
        [(t.folder, first) for t, first in groups],
    )
    whole = fingerprint([(folder.name, first) for folder, first in places])
    compared = [
        workshop.task(
            "compare",
            (whole, n),
            partial(find_buckets, places, n, shards),
            8 * keys * len(eligible) // shards,
        )
        for n in range(shards)
    ]
    workshop.run(compared)
    deal = partial(deal_buckets, [task.folder for task in compared], len(eligible))
    dealt = workshop.task("cluster", whole, deal, len(eligible))
    ranked = [
        (scan, span.start, int(source_ranks[source]))
        for (scan, span), source in zip(catalog.spans(), catalog.scan_sources, strict=True)
    ]
    tasks = [
        workshop.task(
            "deduplicate",
            (whole, source_ranks, shard),
            partial(_choose, dealt.folder / str(shard), ranked, banding.verified_at),
            64 * length,
        )
        for shard, length in enumerate(workshop.run_here(dealt))
    ]
    workshop.run(tasks)
    return (np.load(task.folder / _SURVIVORS) for task in tasks)


def _groups(catalog: Catalog, size: int) -> Iterator[tuple[list[Scanned], slice]]:
    scans, start = [], 0
    for scan, span in catalog.spans():
        scans.append(scan)
        if span.stop - start >= size or scan is catalog.scans[-1]:
            yield scans, slice(start, span.stop)
            scans, start = [], span.stop


def _choose(shard: Path, scans: Sequence[_Ranked], needed: int, folder: Path) -> None:
    documents, opens = np.fromfile(shard, np.uint32).reshape(-1, 2).T
    order = np.argsort(documents, kind="stable")
    buckets = np.cumsum(opens, dtype=np.uint32)[order]
    documents = documents[order]
    starts = np.flatnonzero(np.concatenate([[True], documents[1:] != documents[:-1], [True]]))
    candidates = documents[starts[:-1]]
    # On disk, since one cluster of templated pages can be of any size.
    spill = folder / "signatures"
    preference = np.empty((3, len(candidates)), np.uint64)
    bounds = [*np.searchsorted(candidates, [first for _, first, _ in scans]), len(candidates)]
    for (scan, first, rank), (low, high) in zip(scans, pairwise(bounds), strict=True):
        if high > low:
            own = candidates[low:high] - first
            with spill.open("ab") as file:
                file.write(scan.signatures()[own].data)
            rows = scan.catalog()[own]
            preference[0, low:high], preference[1, low:high] = rows["id"], ~rows["bytes"]
            preference[2, low:high] = rank
    signatures = np.memmap(spill, np.uint32, "r").reshape(-1, SIGNATURE_SIZE)
    survivors, equal = _greedy(
        np.lexsort(preference),
        starts,
        buckets,
        int(buckets.max()) + 1,
        np.asarray(signatures),
        needed,
    )
    spill.unlink()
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
