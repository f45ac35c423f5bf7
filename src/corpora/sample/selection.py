"""From the counted catalog to the selected documents: order, caps, then quotas."""

import numpy as np

from corpora.compiled import Array
from corpora.errors import QuotaError
from corpora.recipe.designs import section_key
from corpora.recipe.model import Recipe
from corpora.sample.caps import ShareCaps
from corpora.sample.fates import UNDECIDED, Fate
from corpora.sample.quotas import SharesMissed, Supply, fill_quotas, take_what_fits
from corpora.store.catalog import Catalog, shuffled


def select(recipe: Recipe, catalog: Catalog, decisions: Array) -> None:
    """Mark the selected documents and their repeats. Raises `QuotaError`."""
    rows = catalog.rows
    # With no design to favour published text, the sample mirrors the inputs.
    priorities = np.array(
        [s.fill_priority if recipe.design else s.priority or 0 for s in recipe.sources], np.int16
    )
    queue = np.flatnonzero(decisions["fate"] == UNDECIDED)
    keys = shuffled(rows["text"][queue], recipe.seed, "quota")
    queue = queue[np.lexsort((keys, -priorities[rows["source"][queue]]))]
    for number, source in enumerate(recipe.sources):
        if recipe.arm and recipe.arm.sources and source.name not in recipe.arm.sources:
            decisions["fate"][queue[rows["source"][queue] == number]] = Fate.NOT_IN_ARM
        elif source.cap:
            own = queue[rows["source"][queue] == number]
            within_cap, _ = take_what_fits(decisions["tokens"][own].astype(np.int64), source.cap)
            decisions["fate"][own[~within_cap]] = Fate.SOURCE_CAP
    queue = queue[decisions["fate"][queue] == UNDECIDED]
    if not recipe.design and not len(queue):
        raise QuotaError("No document is left. Check `language`, the filters and any `cap`.")
    caps = ShareCaps(recipe, catalog, decisions, queue)
    while True:
        try:
            _fill(recipe, catalog, decisions, caps.admitted(), priorities)
        except QuotaError as error:
            error.args = (f"{error}{caps.note()}",)
            raise
        if caps.hold():
            return


def _fill(
    recipe: Recipe, catalog: Catalog, decisions: Array, queue: Array, priorities: Array
) -> None:
    rows = catalog.rows
    if recipe.design:
        numbers = {section_key(name): number for number, name in enumerate(catalog.sections)}
        wanted = [numbers.get(section_key(name), -1) for name in recipe.design]
        queues = [queue[rows["section"][queue] == number] for number in wanted]
    else:
        queues = [queue]
    supplies = [
        Supply(
            section,
            share,
            recipe.repeat_limit(section),
            decisions["tokens"][own].astype(np.int64),
            priorities[rows["source"][own]],
        )
        for (section, share), own in zip(
            (recipe.design or {"text": 100}).items(), queues, strict=True
        )
    ]
    try:
        repeats = fill_quotas(supplies, recipe.size, recipe.tolerance)
    except SharesMissed as missed:
        misfits = queues[missed.section][list(missed.misfits)]
        places = (f"\n  {_place(catalog, n)}: {decisions['tokens'][n]:,} tokens" for n in misfits)
        raise QuotaError(f"{missed} The shortest that do not fit:{''.join(places)}") from None
    for own, counts in zip(queues, repeats, strict=True):
        decisions["repeats"][own] = counts
        decisions["fate"][own[counts > 0]] = Fate.SELECTED


def _place(catalog: Catalog, document: int) -> str:
    scan, span = next((scan, span) for scan, span in catalog.spans() if document < span.stop)
    rows, _ = next(scan.chosen(np.arange(span.start, span.stop) == document))
    row = rows.select(["source", "source_id", "source_file", "source_row"]).to_pylist()[0]
    own_id = f" (id {row['source_id']})" if row["source_id"] else ""
    return f"{row['source']}, {row['source_file']}, row {row['source_row']}{own_id}"
