"""Recording a withdrawal, and telling where its documents have been used."""

import datetime
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from filelock import FileLock

from corpora.build.inputs import Inputs, find_inputs
from corpora.clean.measure import measure, word_hashes
from corpora.clean.withdrawals import (
    Kind,
    Request,
    fingerprints,
    list_paths,
    read_requests,
    url_digest,
)
from corpora.clean.withdrawn import Requests
from corpora.columns import TEXT
from corpora.disk import write_whole
from corpora.engine.fingerprint import fingerprint
from corpora.engine.workshop import Workshop
from corpora.errors import InputError, listing
from corpora.formats.isbn import standard_isbn
from corpora.progress import Progress
from corpora.provenance.nearby import TrainedRun, find_nearby
from corpora.provenance.texts import as_stored, over_texts
from corpora.read.domains import listed_domain
from corpora.read.source import SourceReader
from corpora.recipe.model import Recipe, as_recipe
from corpora.store.corpus import Corpus

Place = str | os.PathLike[str]
_MIN_WORDS = 3


@dataclass(frozen=True)
class Holder:
    """A corpus that has documents which the request keeps out."""

    path: Path
    selected: int
    others: int
    """Held out, or in its working files."""


@dataclass
class Withdrawal:
    request: str
    list: Path
    documents: int
    """How many different texts were fingerprinted."""
    is_new: bool
    searched: Sequence[Path]
    corpora: Sequence[Holder] = ()
    runs: Sequence[TrainedRun] = field(default_factory=tuple)


def withdraw(
    recipe: Recipe | Place,
    *,
    id: str | None = None,
    url: str | None = None,
    domain: str | None = None,
    isbn: str | None = None,
    text: str | None = None,
    note: str | None = None,
    search: Sequence[Place] = (),
    workers: int | None = None,
    progress: Progress | None = None,
) -> Withdrawal:
    """Add a request to the recipe's list of withdrawals. The next build carries it out.

    Corpora and runs are looked for under the recipe's folder, the current one and `search`.
    """
    recipe = as_recipe(recipe)
    given: dict[Kind, str | None] = {
        "id": id,
        "url": url,
        "domain": domain,
        "isbn": isbn,
        "text": text,
    }
    if len(asked := [(kind, value) for kind, value in given.items() if value is not None]) != 1:
        raise InputError("Give one of --id, --url, --domain, --isbn and --text.")
    kind, value = asked[0]
    today = datetime.date.today().isoformat()
    request = Request(request="", date=today, kind=kind, value=_value(kind, value), note=note)
    roots = list(dict.fromkeys(Path(p).resolve() for p in (recipe.folder, Path.cwd(), *search)))
    corpora, runs = find_nearby(roots)

    found = {"": value} if kind == "text" else _texts(recipe, request, corpora, workers, progress)
    texts = as_stored(
        pa.array(sorted(set(found.values())), TEXT), recipe.language.code, recipe.mask
    )
    prints = fingerprints(texts[start : start + 1000] for start in range(0, len(texts), 1000))
    name = f"w-{fingerprint(kind, request.value, prints)[:8]}"
    request = request.model_copy(update={"request": name, **prints})
    path = list_paths(recipe)[0]
    result = Withdrawal(name, path, len(texts), _record(path, request), roots)

    matcher, holders, trained_on = Requests([request]), [], set()
    for corpus in corpora:
        with corpus.reading():
            ids = {
                name for part in over_texts(corpus, partial(_kept_out, matcher)) for name in part
            }
            outcomes = corpus.ledger_rows("id", sorted(ids), ["outcome"])["outcome"]
        if selected := int((outcomes == "selected").sum()):
            trained_on.add(corpus.manifest.fingerprint)
        holders += [Holder(corpus.path, selected, len(ids) - selected)] if ids else []
    known = {corpus.manifest.fingerprint for corpus in corpora}
    result.corpora = holders
    result.runs = [
        TrainedRun(run.path, run.fingerprint, certain=run.fingerprint in known)
        for run in runs
        if run.fingerprint in trained_on or run.fingerprint not in known
    ]
    return result


def _value(kind: Kind, given: str) -> str | None:
    if kind == "text":
        if len(word_hashes(given)) < _MIN_WORDS:
            raise InputError(
                f"The text has under {_MIN_WORDS} words. Give the document or a passage."
            )
        return None
    if kind == "domain" and "/" in (given.partition("://")[2] or given).rstrip("/"):
        raise InputError(f"'{given}' is more than a domain. Use --url for one page.")
    forms = {"url": url_digest, "domain": listed_domain, "isbn": standard_isbn, "id": str.strip}
    if not given.strip() or not (value := forms[kind](given)):
        raise InputError(f"'{given}' is not a valid {kind}. Check it for a slip.")
    return str(value)


def _texts(
    recipe: Recipe,
    request: Request,
    corpora: Sequence[Corpus],
    workers: int | None,
    progress: Progress | None,
) -> dict[str, str]:
    """The texts that a request names. An id means what it meant when a corpus was built."""
    names, stored = {source.name for source in recipe.sources}, dict[str, str]()
    for corpus in (c for c in corpora if names.issuperset(c.manifest.sources)):
        with corpus.reading():
            for part in over_texts(corpus, partial(_named, request, _matcher(request))):
                stored |= part
    found = stored
    if request.kind != "id" or not stored:
        with TemporaryDirectory() as folder, Workshop(Path(folder), workers, progress) as workshop:
            inputs = Inputs(workshop, recipe, find_inputs(recipe))
            tasks = [
                workshop.task(
                    "search sources", job.key, partial(_read, request, job.reader), job.weight
                )
                for job in inputs.jobs
            ]
            found = {
                k: v for part in inputs.run(inputs.jobs, tasks) for k, v in part.items()
            } | stored
    if request.kind == "id" and len(ids := sorted({key.partition(" ")[0] for key in found})) != 1:
        problem = f"several documents have it: {listing(ids, 5)}" if ids else "no document has it"
        raise InputError(f"--id {request.value}: {problem}. Take the id from `corpora explain`.")
    return found


def _matcher(request: Request) -> Requests:
    return Requests([request.model_copy(update={"request": "this"})])


def _named(request: Request, matcher: Requests, rows: pa.RecordBatch) -> dict[str, str]:
    if request.kind == "id":
        pairs = zip(rows["id"].to_pylist(), rows["source_id"].to_pylist(), strict=True)
        mask = [request.value in pair for pair in pairs]
    else:
        mask = [hit is not None for hit in matcher.naming(rows)]
    chosen = rows.select(["id", "text"]).filter(np.array(mask, bool)).to_pylist()
    return {f"{row['id']} {fingerprint(row['text'])}": row["text"] for row in chosen}


def _read(request: Request, reader: SourceReader, folder: Path) -> dict[str, str]:
    found, matcher = dict[str, str](), _matcher(request)
    for batch in reader.run():
        for rows in (batch.documents, *(dropped.documents for dropped in batch.dropped)):
            found |= _named(request, matcher, rows)
    return found


def _kept_out(matcher: Requests, rows: pa.RecordBatch) -> list[str]:
    mask = np.array([hit is not None for hit in matcher.naming(rows)], bool)
    mask |= matcher.resembling(measure(rows["text"]).minhash) >= 0
    return list(rows["id"].filter(mask | (matcher.quoting(rows["text"]) >= 0)).to_pylist())


def _record(path: Path, request: Request) -> bool:
    """Returns whether the list lacked it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        real = path.resolve()
        with FileLock(real.with_name(f".{real.name}.lock")):
            earlier = read_requests([real] if real.exists() else [])
            if is_new := request.request not in {other.request for other in earlier}:
                write_whole(real, "".join(r.model_dump_json() + "\n" for r in (*earlier, request)))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Nothing was recorded.") from None
    return is_new
