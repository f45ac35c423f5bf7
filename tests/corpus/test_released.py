"""What a released version stored must open in this one."""

import shutil

import pytest
from samples import ROOT, demo

import corpora


@pytest.fixture
def corpus(tmp_path):
    return shutil.copytree(ROOT / "tests" / "released" / "corpus-1", tmp_path / "corpus")


def test_a_corpus_of_format_1_answers_every_command(corpus):
    audit = corpora.audit_corpus(corpus, recount=True)
    assert audit.passed and audit.report.exists()
    (story,) = corpora.explain_document(corpus, id=demo("press")[0]["id"]).documents
    assert story.ledger["source_row"] == 1
    export = corpora.export_corpus(corpus)
    assert export.documents == 5 and corpora.diff_corpora(corpus, export.path).same
