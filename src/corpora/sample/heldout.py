"""The held-out set: whole groups in a seeded order, which no training document overlaps."""

from functools import partial
from pathlib import Path

import numpy as np

from corpora.compiled import Array
from corpora.engine.workshop import Workshop
from corpora.store.catalog import Catalog, shuffled
from corpora.store.scanned import Scanned

# More groups are examined than needed, because some prove too entangled with the rest.
_SPARE_FACTOR, _SPARE_GROUPS = 4, 16
# Holding a group out may cost at most this many times its size in overlapping documents.
MAX_OVERLAP_COST = 4
# Where every group is too large, the smallest is taken if it is at most this share of its section.
MAX_FALLBACK_SHARE = 0.05
_PASSAGES, _PAIRS = "passages.npy", "pairs.npy"


def choose_heldout(
    workshop: Workshop, catalog: Catalog, eligible: Array, share: float, seed: int
) -> tuple[Array, Array]:
    """The documents to hold out, and the others that share a long passage with one of them."""
    if not share or not eligible.any():
        return np.empty(0, int), np.empty(0, int)
    rows = catalog.rows
    documents, groups, first = _groups(catalog, eligible, seed)
    sizes = np.bincount(groups, rows["bytes"][documents])
    sections = rows["section"][first]
    supply = np.bincount(sections, sizes)
    candidates = np.concatenate(
        [_candidates(np.flatnonzero(sections == s), sizes, share) for s in np.unique(sections)]
    )
    rank = np.full(len(sizes), -1, np.int32)
    rank[candidates] = np.arange(len(candidates))
    rank_of = np.full(len(catalog), -1, np.int32)
    rank_of[documents] = rank[groups]
    del documents, groups, first, rank

    entangled, (owners, others) = _overlaps(workshop, catalog, rank_of, eligible)
    cost = np.bincount(owners, rows["bytes"][others], len(candidates))
    usable = cost <= MAX_OVERLAP_COST * sizes[candidates]
    usable[entangled] = False
    taken, chosen = np.zeros(len(supply)), []
    for position in np.flatnonzero(usable).tolist():
        size, section = sizes[candidates[position]], sections[candidates[position]]
        # A group is taken if it brings the section nearer to its budget.
        if not taken[section] or taken[section] + size / 2 <= share * supply[section]:
            taken[section] += size
            chosen.append(position)
    heldout = np.flatnonzero(np.isin(rank_of, chosen))
    return heldout, np.setdiff1d(others[np.isin(owners, chosen)], heldout)


def _groups(catalog: Catalog, eligible: Array, seed: int) -> tuple[Array, Array, Array]:
    """The documents, their groups' numbers in the seeded order, and each group's first document."""
    keys = shuffled(catalog.rows["group"][eligible], seed, "heldout")
    documents = np.flatnonzero(eligible).astype(np.uint32)[np.argsort(keys)]
    keys.sort()
    opens = np.concatenate([[True], keys[1:] != keys[:-1]])
    first = np.minimum.reduceat(documents, np.flatnonzero(opens))
    return documents, np.cumsum(opens, dtype=np.int32) - 1, first


def _candidates(groups: Array, sizes: Array, share: float) -> Array:
    supply = sizes[groups].sum()
    fitting = groups[sizes[groups] <= 2 * share * supply] if len(groups) > 1 else groups[:0]
    enough = np.searchsorted(np.cumsum(sizes[fitting]), _SPARE_FACTOR * share * supply)
    smallest = groups[np.argsort(sizes[groups], kind="stable")[:_SPARE_GROUPS]]
    fallback = smallest[sizes[smallest] <= MAX_FALLBACK_SHARE * supply]
    return np.concatenate(
        [fitting[: enough + _SPARE_GROUPS], fallback[~np.isin(fallback, fitting)]]
    )


def _overlaps(
    workshop: Workshop, catalog: Catalog, rank_of: Array, eligible: Array
) -> tuple[Array, Array]:
    """Candidates that overlap an earlier one, and each pair of candidate and overlapping text."""
    key = (catalog.key, rank_of, eligible)
    work = partial(_collect, catalog, rank_of)
    collect = workshop.task("hold out", key, work, catalog.text_bytes(rank_of >= 0))
    entangled = workshop.run_here(collect)
    tasks = [
        workshop.task(
            "check overlap",
            (collect.folder.name, scan.folder.name),
            partial(_search, scan, collect.folder, rank_of[span], eligible[span], span.start),
            catalog.text_bytes(span) // 50,
            scan.input,
        )
        for scan, span in catalog.spans()
    ]
    workshop.run(tasks)
    pairs = np.concatenate([np.load(task.folder / _PAIRS) for task in tasks], axis=1)
    return np.array(entangled, int), pairs


def _collect(catalog: Catalog, rank_of: Array, folder: Path) -> list[int]:
    """Save the candidates' passages, each with the one candidate that may claim it."""
    found = []
    for scan, span in catalog.spans():
        passages, documents = scan.passages(rank_of[span] >= 0)
        found.append(np.stack([passages, rank_of[span][documents].astype(np.uint64)]))
    table = np.concatenate(found, axis=1)
    passages, ranks = table = table[:, np.lexsort(table[::-1])]
    follows = (passages[1:] == passages[:-1]) & (ranks[1:] != ranks[:-1])
    entangled = np.unique(ranks[1:][follows])
    np.save(folder / _PASSAGES, np.ascontiguousarray(table[:, ~np.isin(ranks, entangled)]))
    return list(entangled.tolist())


def _search(
    scan: Scanned, collected: Path, rank_of: Array, eligible: Array, first: int, folder: Path
) -> None:
    wanted, ranks = np.load(collected / _PASSAGES, mmap_mode="r")
    passages, documents = scan.passages(eligible)
    pairs = np.empty((2, 0), np.int64)
    if len(wanted):
        order = np.argsort(passages)
        passages, documents = passages[order], documents[order]
        places = np.searchsorted(wanted, passages).clip(max=len(wanted) - 1)
        hits = wanted[places] == passages
        owners, others = ranks[places[hits]].astype(np.int64), documents[hits]
        outside = rank_of[others] != owners
        pairs = np.unique(np.stack([owners[outside], first + others[outside]]), axis=1)
    np.save(folder / _PAIRS, pairs)
