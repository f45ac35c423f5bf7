"""The documents that a withdrawal is about, and which of their passages are their own."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpora.build.inputs import Inputs, find_inputs
from corpora.clean.measure import word_hashes
from corpora.clean.runs import RunFinder
from corpora.clean.withdrawal_list import PASSAGE_STEP, QUOTED_WORDS, Request
from corpora.clean.withdrawn import Requests
from corpora.compiled import Array
from corpora.engine.workshop import Workshop
from corpora.errors import CorporaError, InputError, listing
from corpora.progress import Progress
from corpora.provenance.texts import over_texts, search, stored_text
from corpora.read.source import SourceReader
from corpora.recipe.model import Recipe
from corpora.store.corpus import Corpus

# A given passage stands for the documents that have this share of it.
_PASSAGE_SHARE = 0.6
# What this many other documents of the same source have too is a footer or a formula.
COMMON_IN = 5


class Target(NamedTuple):
    id: str
    source: str
    text: str


def find_targets(
    recipe: Recipe,
    request: Request,
    passage: str | None,
    corpora: Sequence[Corpus],
    workers: int | None,
    progress: Progress | None,
) -> list[Target]:
    """A corpus's copy is preferred to the source's: it has lost its site's repeated lines, and
    an id there means what it meant when it was built."""
    found: set[Target] = set()
    if passage is not None:
        passage = stored_text(passage, recipe.language.code, recipe.mask)
    for corpus in corpora:
        with suppress(CorporaError), corpus.reading():
            shares = search(corpus, passage) if passage else {}
            ids = {name for name, share in shares.items() if share >= _PASSAGE_SHARE}
            found.update(*over_texts(corpus, partial(_named, request, Requests([request]), ids)))
    stored = {target.id for target in found}
    if passage is not None and len(stored) > COMMON_IN and len(word_hashes(passage)) < QUOTED_WORDS:
        raise InputError(f"{len(stored):,} documents have so short a passage. Give a longer one.")
    if passage is None and (request.kind != "id" or not found):
        with Workshop.temporary(workers, progress) as workshop:
            inputs = Inputs(workshop, recipe, find_inputs(recipe))
            tasks = [
                workshop.task(
                    "search sources",
                    job.key,
                    partial(_read, request, job.reader),
                    job.weight,
                    job.input,
                )
                for job in inputs.jobs
            ]
            read = [Target(*row) for part in inputs.run(inputs.jobs, tasks) for row in part]
        cleaned = {target.id: target.text for target in found}
        found.update(
            t for t in read if t.id not in cleaned or not _comes_from(cleaned[t.id], t.text)
        )
    if request.kind == "id" and len(named := sorted({target.id for target in found})) != 1:
        problem = (
            f"several documents have it: {listing(named, 5)}" if named else "no document has it"
        )
        raise InputError(f"--id {request.value}: {problem}. Take the id from `corpora explain`.")
    return sorted(found)


def _comes_from(cleaned: str, raw: str) -> bool:
    """False if the source has another text in that place by now."""
    return bool(np.isin(words := word_hashes(cleaned), word_hashes(raw)).sum() >= 0.9 * len(words))


def _named(
    request: Request, matcher: Requests, ids: set[str], rows: pa.RecordBatch
) -> list[Target]:
    pairs = zip(
        rows["id"].to_pylist(), rows["source_id"].to_pylist(), matcher.naming(rows), strict=True
    )
    mask = [
        bool(hit or own in ids or (request.kind == "id" and request.value in (own, given)))
        for own, given, hit in pairs
    ]
    return [
        Target(**row)
        for row in rows.select(Target._fields).filter(np.array(mask, bool)).to_pylist()
    ]


def _read(request: Request, reader: SourceReader, folder: Path) -> list[Target]:
    matcher = Requests([request])
    tables = (rows for batch in reader.run() for rows in batch.all_rows)
    return [target for rows in tables for target in _named(request, matcher, set(), rows)]


def without_formulas(
    passages: Array, targets: Sequence[Target], corpora: Sequence[Corpus]
) -> Array:
    """The passages, without those that many other documents of the same sources have."""
    finder = RunFinder(passages)
    ids, sources = (pa.array({t[n] for t in targets}, pa.string()) for n in (0, 1))

    def holders(rows: pa.RecordBatch) -> list[tuple[str, Array]]:
        others = rows.filter(
            pc.and_not(pc.is_in(rows["source"], sources), pc.is_in(rows["id"], ids))
        )
        others = others.filter(finder.find(others["text"])[0] >= 0)
        found = []
        for number, name in enumerate(others["id"].to_pylist()):
            own = finder.hashes_in(others["text"][number : number + 1])
            # A copy has most of them, and shows nothing.
            is_copy = 2 * len(own) * PASSAGE_STEP > len(word_hashes(others["text"][number].as_py()))
            found += [] if is_copy else [(name, own)]
        return found

    others: dict[str, Array] = {}
    for corpus in corpora if len(passages) else ():
        with suppress(CorporaError), corpus.reading():
            others |= dict(pair for part in over_texts(corpus, holders) for pair in part)
    hashes, counts = np.unique(
        np.concatenate([passages["hash"][:0], *others.values()]), return_counts=True
    )
    return np.asarray(passages[~np.isin(passages["hash"], hashes[counts >= COMMON_IN])])
