import pytest
from runs import one_thread  # noqa: F401
from samples import ROOT, jsonl, prose
from small_models import random_model

import corpora


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    return random_model(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture(scope="session")
def demo_corpus(tmp_path_factory):
    """The demo, with more held out, and its fiction marked as not to be shared."""
    recipe = corpora.Recipe.load(ROOT / "pipelines" / "demo.yaml")
    recipe.heldout, recipe.tolerance, recipe.sources[1].share = "25%", 5, False
    return corpora.build_corpus(recipe, tmp_path_factory.mktemp("demo"), workers=1).path


@pytest.fixture
def texts(tmp_path):
    """Writes a table of these texts, or of so many."""

    def write(given=2):
        given = [prose(n, 30) for n in range(given)] if isinstance(given, int) else given
        rows = [
            {
                "model": "ab"[n % 2],
                "task": f"t{n // 4}",
                "sample": n,
                "language": "it",
                "text": text,
            }
            for n, text in enumerate(given)
        ]
        (tmp_path / "texts.jsonl").write_bytes(jsonl(rows))
        return tmp_path / "texts.jsonl"

    return write
