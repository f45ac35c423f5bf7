"""The audit of a finished corpus."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from corpora.audit.checks import Check, check_corpus, section_tokens
from corpora.audit.foreign import reference_pieces
from corpora.audit.predicted import store_labels
from corpora.audit.profile import Profile, profile
from corpora.audit.summary import WITHDRAWN, Summary, summarise
from corpora.disk import Place
from corpora.remote import Unreachable, is_remote
from corpora.report.html import write_report
from corpora.store.corpus import DAMAGE, Corpus


@dataclass(frozen=True)
class Audit:
    """The verdict on a corpus. The summary's tokens and shares come from its data files."""

    passed: bool
    checks: list[Check]
    summary: Summary
    profile: Profile | None = None
    """Variety, key words, likeness and predicted shares, unless its files are damaged."""
    report: Path | str | None = None
    """The page that was written, unless the folder is read-only."""


def audit_corpus(
    corpus: Place,
    *,
    checksums: bool = True,
    recount: bool = False,
    labels: Sequence[Place] = (),
    reference: Place | None = None,
) -> Audit:
    """Check a corpus against its design, its ledger and its checksums, and write its report.

    `recount` also tokenises every document again. `labels` are sheets of its pages, which correct
    the predicted shares from now on. `reference` is a corpus, or any text, to compare it with.
    Raises `InputError` if there is no corpus.
    """
    opened, pieces = Corpus(corpus), None
    opened.files()
    if reference is not None:
        pieces = reference_pieces(reference, opened.manifest.recipe["language"]["code"])
    if labels:
        with opened.reading():
            store_labels(opened, list(map(Path, labels)))
        opened.keep(opened.labels_file)
    checks = check_corpus(opened.path, opened.manifest, checksums, recount)
    tokens, found, showable = dict[str, tuple[int, int]](), None, None
    report: Path | str | None = None
    with suppress(*DAMAGE):
        tokens = section_tokens(opened.path, opened.manifest)
    passed = not any(check.breaches for check in checks)
    with opened.reading() if passed else suppress(*DAMAGE):
        found, showable = profile(opened, pieces)
    summary = summarise(opened.manifest, tokens)
    if opened.holds_withdrawn_text:
        summary.notes.append(WITHDRAWN)
    with suppress(OSError, Unreachable):
        if page := write_report(opened, checks, summary, found, showable):
            report = opened.keep(page) if is_remote(corpus) else page
    return Audit(passed, checks, summary, found, report)
