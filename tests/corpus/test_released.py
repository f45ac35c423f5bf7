"""What a released version stored must open in this one."""

from samples import ROOT

import corpora

CORPUS = ROOT / "tests" / "released" / "corpus-1"


def test_a_corpus_of_format_1_passes_its_audit():
    assert corpora.audit_corpus(CORPUS, recount=True).passed
