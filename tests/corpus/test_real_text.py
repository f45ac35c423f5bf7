"""The promises that only real text can test. `benchmarks/build_accuracy.py` prints the figures."""

import importlib

import pytest
from samples import DATA, ROOT, needs_data

pytestmark = needs_data


@pytest.fixture(scope="module")
def accuracy():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "benchmarks")
        return importlib.import_module("build_accuracy")


def test_real_italian_meets_coris_and_keeps_its_edited_text(accuracy, tmp_path):
    recipe = accuracy.recipe(DATA / "italian", size="2M", tokenizer={"train": 2000})
    ledger = accuracy.build(recipe, tmp_path)
    assert len(ledger) == sum(len(accuracy.records(p)) for p in (DATA / "italian").rglob("*.zst"))
    design = accuracy.corpora.Recipe.parse(recipe).design
    assert max(map(abs, accuracy.share_errors(tmp_path, design).values())) <= 0.1
    assert min(accuracy.bytes_kept(ledger).values()) >= 0.97


def test_foreign_text_is_rejected(accuracy, project):
    project.source("foreign", path=str(DATA / "other-languages.jsonl.zst"))
    project.sources[0]["where"] = "lang IN ('en', 'es', 'fr', 'de', 'pt', 'ro', 'ca', 'la')"
    project.source("native", path=str(DATA / "italian" / "press" / "salto-bz.jsonl.zst"))
    project.build()
    assert set(project.table("data")["source"]) == {"native"}
