"""From the catalog to the selected documents: order, caps, counting, then quotas."""

import numpy as np

from corpora.compiled import Array
from corpora.errors import QuotaError
from corpora.recipe.designs import section_key
from corpora.recipe.model import Recipe
from corpora.sample.caps import ShareCaps
from corpora.sample.counting import Counting
from corpora.sample.fates import UNDECIDED, Fate
from corpora.sample.quotas import SharesMissed, Supply, fill_quotas, take_what_fits
from corpora.store.catalog import Catalog, shuffled
from corpora.tokens.count import TokenCounter


def select(recipe: Recipe, catalog: Catalog, decisions: Array, counter: TokenCounter) -> None:
    """Mark the selected documents, their tokens and their repeats. Raises `QuotaError`."""
    counting = Counting(catalog, decisions, counter)
    counting.also(decisions["fate"] == Fate.HELDOUT)
    queue = _within_sources(
        recipe, catalog, decisions, _in_order(recipe, catalog, decisions), counting
    )
    if not recipe.design and not len(queue):
        raise QuotaError("No document is left. Check `language`, the filters and any `cap`.")
    if not any(cap for _, cap in recipe.max_share):
        _count_for_quotas(recipe, _by_section(recipe, catalog, queue), counting)
        try:
            return _fill(recipe, catalog, decisions, counting.counted(queue))
        except SharesMissed:
            pass  # One of the uncounted documents may fit.
    counting.also(queue)
    counting.count()
    caps = ShareCaps(recipe, catalog, decisions, queue)
    while True:
        try:
            _fill(recipe, catalog, decisions, caps.admitted())
        except QuotaError as error:
            error.args = (f"{error}{caps.note()}",)
            raise
        if caps.hold():
            return None


def _priorities(recipe: Recipe) -> Array:
    """With no design to favour published text, the sample mirrors the inputs."""
    own = [s.fill_priority if recipe.design else s.priority or 0 for s in recipe.sources]
    return np.array(own, np.int16)


def _in_order(recipe: Recipe, catalog: Catalog, decisions: Array) -> Array:
    queue = np.flatnonzero(decisions["fate"] == UNDECIDED).astype(np.uint32)
    queue = queue[np.argsort(shuffled(catalog.rows["text"][queue], recipe.seed, "quota"))]
    return queue[np.argsort(-_priorities(recipe)[catalog.rows["source"][queue]], kind="stable")]


def _within_sources(
    recipe: Recipe, catalog: Catalog, decisions: Array, queue: Array, counting: Counting
) -> Array:
    """The queue without the sources that the arm leaves out, and without what is over a `cap`."""
    fates, origins, capped = decisions["fate"], catalog.rows["source"][queue], []
    for number, source in enumerate(recipe.sources):
        if recipe.arm and recipe.arm.sources and source.name not in recipe.arm.sources:
            fates[queue[origins == number]] = Fate.NOT_IN_ARM
        elif source.cap:
            capped.append((queue[origins == number], source.cap))
    while [counting.reach(own, cap) for own, cap in capped] and counting.count():
        pass
    for own, cap in capped:
        reached = own[: counting.reach(own, cap)]
        fates[own] = Fate.SOURCE_CAP
        fates[reached[take_what_fits(decisions["tokens"][reached].astype(np.int64), cap)[0]]] = (
            UNDECIDED
        )
    return np.asarray(queue[fates[queue] == UNDECIDED])


def _by_section(recipe: Recipe, catalog: Catalog, queue: Array) -> list[tuple[str, float, Array]]:
    """Each quota's section, share and queue."""
    if not recipe.design:
        return [("text", 100, queue)]
    numbers = {section_key(name): number for number, name in enumerate(catalog.sections)}
    sections = catalog.rows["section"][queue]
    return [
        (name, share, queue[sections == numbers.get(section_key(name), -1)])
        for name, share in recipe.design.items()
    ]


def _count_for_quotas(
    recipe: Recipe, quotas: list[tuple[str, float, Array]], counting: Counting
) -> None:
    while True:
        size = (
            recipe.size
            if recipe.size != "max"
            else min(
                counting.estimates(own).sum(dtype=float) * recipe.repeat_limit(name) * 100 / share
                for name, share, own in quotas
                if share
            )
        )
        for _, share, own in quotas:
            counting.reach(own, size * share / 100)
        if not counting.count():
            return


def _fill(recipe: Recipe, catalog: Catalog, decisions: Array, queue: Array) -> None:
    quotas, priorities = _by_section(recipe, catalog, queue), _priorities(recipe)
    supplies = [
        Supply(
            name,
            share,
            recipe.repeat_limit(name),
            decisions["tokens"][own].astype(np.int64),
            priorities[catalog.rows["source"][own]],
        )
        for name, share, own in quotas
    ]
    try:
        repeats = fill_quotas(supplies, recipe.size, recipe.tolerance)
    except SharesMissed as missed:
        misfits = quotas[missed.section][2][list(missed.misfits)]
        places = (f"\n  {_place(catalog, n)}: {decisions['tokens'][n]:,} tokens" for n in misfits)
        missed.args = (f"{missed} The shortest that do not fit:{''.join(places)}",)
        raise
    for (*_, own), counts in zip(quotas, repeats, strict=True):
        decisions["repeats"][own] = counts
        decisions["fate"][own[counts > 0]] = Fate.SELECTED


def _place(catalog: Catalog, document: int) -> str:
    scan, span = next((scan, span) for scan, span in catalog.spans() if document < span.stop)
    rows, _ = next(scan.chosen(np.arange(span.start, span.stop) == document))
    row = rows.select(["source", "source_id", "source_file", "source_row"]).to_pylist()[0]
    own_id = f" (id {row['source_id']})" if row["source_id"] else ""
    return f"{row['source']}, {row['source_file']}, row {row['source_row']}{own_id}"
