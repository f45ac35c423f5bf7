"""The audit of a finished corpus."""

import os
from dataclasses import dataclass
from pathlib import Path

from corpora.audit.checks import DAMAGE, Check, check_corpus, section_tokens
from corpora.audit.summary import Summary, summarise
from corpora.store.manifest import read_manifest


@dataclass(frozen=True)
class Audit:
    """The verdict on a corpus. The summary's tokens and shares come from its data files."""

    passed: bool
    checks: list[Check]
    summary: Summary


def audit_corpus(
    corpus: str | os.PathLike[str], *, checksums: bool = True, recount: bool = False
) -> Audit:
    """Check a corpus against its design, its ledger and its checksums.

    `recount` also tokenises every document again. Raises `InputError` if there is no corpus.
    """
    path = Path(corpus)
    manifest = read_manifest(path)
    checks = check_corpus(path, manifest, checksums, recount)
    try:
        tokens = section_tokens(path)
    except DAMAGE:
        tokens = {}
    passed = not any(check.breaches for check in checks)
    return Audit(passed, checks, summarise(manifest, tokens))
