"""Recording a withdrawal, and telling where its documents have been used."""

import datetime
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from filelock import FileLock

from corpora.clean.measure import measure, word_hashes
from corpora.clean.withdrawal_list import (
    Kind,
    Request,
    encoded,
    fingerprints,
    list_paths,
    read_requests,
    url_digest,
)
from corpora.clean.withdrawn import Requests
from corpora.columns import TEXT
from corpora.disk import Place, write_whole
from corpora.engine.fingerprint import fingerprint
from corpora.errors import CorporaError, InputError
from corpora.formats.isbn import standard_isbn
from corpora.progress import Progress
from corpora.provenance.nearby import TrainedRun, find_nearby
from corpora.provenance.targets import find_targets, without_formulas
from corpora.provenance.texts import MIN_WORDS, as_stored, over_texts
from corpora.read.domains import is_public_suffix, listed_domain, names_a_page
from corpora.recipe.model import Recipe, as_recipe
from corpora.store.corpus import Corpus
from corpora.store.manifest import PENDING


@dataclass(frozen=True)
class Holder:
    """A corpus that has documents which the request keeps out."""

    path: Path
    documents: int
    """Those that it names, and their copies."""
    quoting: int
    selected: int
    """Of both kinds. The others are held out, or in working files."""
    is_export: bool


@dataclass
class Withdrawal:
    request: str
    list: Path
    documents: int
    """How many documents were found and fingerprinted, besides any given text."""
    is_new: bool
    searched: Sequence[Path]
    corpora: Sequence[Holder] = ()
    runs: Sequence[TrainedRun] = ()
    notes: Sequence[str] = field(default_factory=tuple)


def withdraw(
    recipe: Recipe | Place,
    *,
    id: str | None = None,
    url: str | None = None,
    domain: str | None = None,
    isbn: str | None = None,
    text: str | None = None,
    note: str | None = None,
    quotations: bool = True,
    dry_run: bool = False,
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
    request = Request(request="this", date=today, kind=kind, value=_value(kind, value), note=note)
    roots = list(dict.fromkeys(Path(p).resolve() for p in (recipe.folder, Path.cwd(), *search)))
    nearby, runs = find_nearby(roots)
    corpora = [corpus for corpus in nearby if corpus.has_its_files()]
    names = {source.name for source in recipe.sources}
    own = [corpus for corpus in corpora if names.issuperset(corpus.manifest.sources)]

    targets = find_targets(recipe, request, text, own, workers, progress)
    texts = sorted({target.text for target in targets} | ({text} if text else set()))
    stored = as_stored(pa.array(texts, TEXT), recipe.language.code, recipe.mask)
    signatures, passages = fingerprints(
        stored[at : at + 1000] for at in range(0, len(stored), 1000)
    )
    passages = without_formulas(passages, targets, own) if quotations else passages[:0]
    prints = {"signatures": encoded(signatures), "passages": encoded(passages)}
    name = f"w-{fingerprint(kind, request.value, prints)[:8]}"
    request, path = request.model_copy(update={"request": name, **prints}), list_paths(recipe)[0]
    result = Withdrawal(name, path, len(targets), dry_run or _record(path, request), roots)

    holders, unread = [], [corpus for corpus in nearby if corpus not in corpora]
    for corpus in corpora:
        try:
            holders += [(corpus, holder)] if (holder := _holder(corpus, request)) else []
        except CorporaError:
            unread.append(corpus)
    for corpus in (corpus for corpus, _ in holders if corpus in own and not dry_run):
        with suppress(OSError):
            (corpus.path / PENDING).touch()
    known = {corpus.manifest.fingerprint for corpus in corpora if corpus not in unread}
    trained_on = {corpus.manifest.fingerprint for corpus, holder in holders if holder.selected}
    result.corpora = [holder for _, holder in holders]
    result.notes = [f"{corpus.path} is damaged, and was not searched." for corpus in unread]
    result.runs = [
        TrainedRun(run.path, run.fingerprint, certain=run.fingerprint in trained_on)
        for run in runs
        if run.fingerprint in trained_on or run.fingerprint not in known
    ]
    return result


def _value(kind: Kind, given: str) -> str | None:
    if kind == "text":
        if len(word_hashes(given)) < MIN_WORDS:
            raise InputError(
                f"The text has under {MIN_WORDS} words. Give the document or a passage."
            )
        return None
    if kind == "domain" and names_a_page(given):
        raise InputError(f"'{given}' is more than a domain. Use --url for one page.")
    forms = {"url": url_digest, "domain": listed_domain, "isbn": standard_isbn, "id": str.strip}
    if not given.strip() or not (value := forms[kind](given)):
        raise InputError(f"'{given}' is not a valid {kind}. Check it for a slip.")
    if kind == "domain" and is_public_suffix(value):
        raise InputError(f"'{given}' has many owners' sites under it. Name one of those.")
    return str(value)


def _holder(corpus: Corpus, request: Request) -> Holder | None:
    with corpus.reading():
        parts = over_texts(corpus, partial(_kept_out, Requests([request])))
        quotes = {name: is_quoting for part in parts for name, is_quoting in part.items()}
        outcomes = corpus.ledger_rows("id", sorted(quotes), ["outcome"])["outcome"]
    counts, selected = Counter(quotes.values()), int((outcomes == "selected").sum())
    return (
        Holder(corpus.path, counts[False], counts[True], selected, corpus.manifest.exported)
        if quotes
        else None
    )


def _kept_out(matcher: Requests, rows: pa.RecordBatch) -> dict[str, bool]:
    """Whether each such document only quotes the text."""
    same = np.array([hit is not None for hit in matcher.naming(rows)], bool)
    same |= matcher.resembling(measure(rows["text"]).minhash) >= 0
    mask = same | (matcher.quoting(rows) >= 0)
    return dict(zip(rows["id"].filter(mask).to_pylist(), (~same[mask]).tolist(), strict=True))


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
