import csv
import json
import random

import fasttext
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from samples import DATA, corpora, needs_data, prose
from sklearn import metrics

from corpora.sections.classifier import SHORT, load_classifier, short_counts, softmax
from corpora.sections.features import BITS, pieces_of
from corpora.sections.scores import scored

MARKS = {
    "press": "ieri dichiarato sindaco secondo agenzia conferenza polizia governo ministro",
    "legal": "comma articolo decreto sensi abrogato presente disposizioni vigore allegato",
}
DESIGN = {"design": {"press": 50, "legal": 50}, "tolerance": 5}


def text(section, seed, outlet=""):
    words = prose((section, seed, outlet), 120).split()
    for number, mark in enumerate(random.Random(seed).sample(MARKS[section].split(), 7)):
        words[5 + 16 * number] = mark
    return " ".join([*words, outlet])


@pytest.fixture
def labelled(project):
    for section in MARKS:
        for outlet in ("uno", "due", "tre"):
            name = f"{section}{outlet}"
            project.source(name, [text(section, n, name) for n in range(40)], section=section)
    return project


def web(project, **settings):
    pages = [{"text": text(s, n), "truth": s} for n in range(10) for s in MARKS]
    project.source("web", pages, **{"section": "auto", "kind": "web"} | settings)
    return pages


def test_a_build_trains_a_classifier_and_records_its_work(labelled):
    web(labelled)
    labelled.build(**DESIGN)
    rows = labelled.table("ledger").filter(source="web")
    assert rows["section"].to_list() == ["press", "legal"] * 10
    assert set(rows["section_method"]) == {"classifier"} and rows["section_confidence"].min() > 0.5
    assert "up to date" in labelled.build(**DESIGN).stdout

    labelled.source("vague", [prose(n) for n in range(10)], section="auto")
    labelled.build(classifier={"min_confidence": 1}, **DESIGN)
    rows = labelled.table("ledger").filter(pl.col("section_confidence") < 1)
    assert set(rows.select("outcome", "reason", "section").rows()) == {
        ("rejected", "low_confidence", None)
    }


def test_a_section_without_labelled_text_is_refused_before_any_work(labelled):
    web(labelled)
    message = labelled.refused(design={"press": 40, "legal": 40, "fiction": 20})
    assert "no labelled text for fiction" in message and not labelled.out.exists()


def test_rules_and_mapped_labels_come_before_the_classifier(project):
    pages = [
        {"url": "https://roma.news.it/a"},
        {"url": "https://www.news.it/Leggi/1"},
        {"url": "https://norme.news.it/"},
        {"url": "https://news.it/", "register": {"NA": 0.6, "lt": 0.9, "MT": 0.95}},
        {"url": "https://othernews.it/leggi/", "register": {"NA": 0.3}},
        {"register": ["IP", "na"]},
    ]
    section = {"column": "register", "map": {"NA": "press", "lt": "legal"}, "otherwise": "auto"}
    project.source("web", [p | {"text": prose(n)} for n, p in enumerate(pages)], section=section)
    rules = {"press": "news.it", "legal": ["news.it/leggi/*", "norme.news.it"]}
    project.build(url_rules=rules, classifier="none")
    assert project.table("ledger").select(
        "section", "section_method", "section_confidence", "reason"
    ).rows() == [
        ("press", "rule", 1, None),
        ("legal", "rule", 1, None),
        ("legal", "rule", 1, None),
        ("legal", "column", 0.9, None),
        (None, None, None, "no_section"),
        ("press", "column", 1, None),
    ]


def test_train_evaluate_and_label(labelled):
    truth = {page["text"]: page["truth"] for page in web(labelled)}
    recipe, model, sheet = (
        labelled.recipe(**DESIGN),
        labelled.folder / "m.bin",
        labelled.folder / "s.csv",
    )
    assert corpora("sections", "train", recipe, "--out", model).exit_code == 0
    result = json.loads(
        corpora("sections", "evaluate", model, recipe, "--json", "--workers", 1).stdout
    )
    assert result["documents"] == 240 and result["macro_f1"] > 0.95
    assert "each of 6 outlets" in result["notes"][0]

    # Our prediction is fastText's own, on the same features.
    texts = pa.array([text("press", 1), "Il comma è abrogato."], pa.large_string())
    reference, classifier = fasttext.load_model(str(model)), load_classifier(model)
    numbers = np.full(1 << BITS, -1, np.int32)
    known = [int(word) for word in reference.words if word.isdigit()]
    numbers[known] = known
    pieces = pieces_of(texts, numbers)
    for n, ours in enumerate(classifier.probabilities(texts)):
        words = [
            *pieces.features[pieces.ends[n] : pieces.ends[n + 1]],
            *[SHORT] * short_counts(pieces)[n],
        ]
        (labels,), (scores,) = reference.predict([" ".join(map(str, words))], k=-1)
        unscaled = softmax(np.log(ours[None]) / classifier.card.scale)[0]
        assert unscaled == pytest.approx(scores[np.argsort(labels)], abs=1e-3)

    assert corpora("sections", "sample", recipe, "--out", sheet, "--count", 12).exit_code == 0
    assert "there already" in corpora("sections", "sample", recipe, "--out", sheet).stderr
    rows = list(csv.DictReader(sheet.open(encoding="utf-8-sig")))
    assert len(rows) == 12 and not any(row["section"] for row in rows)
    labels = [truth[row["text"]].upper() for row in rows[:9]] + ["other", "", ""]
    pl.DataFrame(rows).with_columns(section=pl.Series(labels)).write_csv(sheet, separator=";")
    tested = corpora("sections", "evaluate", model, recipe, "--labels", sheet, "--json")
    assert json.loads(tested.stdout)["accuracy"] == pytest.approx(0.9)
    assert (
        "labelled pages"
        in corpora("sections", "train", recipe, "--out", model, "--labels", sheet).stdout
    )
    assert "Left out 9" in corpora("sections", "evaluate", model, recipe, "--labels", sheet).stdout

    labelled.build(classifier="m.bin", **DESIGN)
    assert "are no sections" in labelled.refused(
        classifier="m.bin", design={"a": 100}, sources=labelled.sources[-1:]
    )


def test_held_out_means_unseen(project):
    """Outlets that differ only by a word of their own cannot be told apart once held out."""
    for n in range(6):
        texts = [f"{prose((n, k), 100)} " + f"testata{'abcdef'[n]} " * 3 for k in range(40)]
        project.source(f"outlet{n}", texts, section=list(MARKS)[n % 2])
    recipe, model = project.recipe(), project.folder / "m.bin"
    corpora("sections", "train", recipe, "--out", model)
    result = json.loads(
        corpora("sections", "evaluate", model, recipe, "--json", "--workers", 1).stdout
    )
    assert result["accuracy"] < 0.65


def test_scores_agree_with_scikit_learn():
    generator = np.random.default_rng(0)
    true, predicted = generator.choice(list("abc"), (2, 300), p=[0.6, 0.3, 0.1])
    outlets = generator.choice(list("xy"), 300, p=[0.9, 0.1])
    rows = {
        "outlet": outlets,
        "section": true,
        "predicted": predicted,
        "confidence": generator.random(300),
    }
    result = scored(pl.DataFrame(rows), 0.5)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(true, predicted)
    assert np.allclose([(s.precision, s.recall) for s in result.sections], np.c_[precision, recall])
    assert result.macro_f1 == pytest.approx(f1.mean())
    weights = np.where(outlets == "x", 1 / (outlets == "x").sum(), 1 / (outlets == "y").sum())
    evenly = metrics.f1_score(true, predicted, average="macro", sample_weight=weights)
    assert result.macro_f1_by_outlet == pytest.approx(evenly)
    table = [list(row.values()) for row in result.confusion.values()]
    assert table == metrics.confusion_matrix(true, predicted).tolist()


@needs_data
@pytest.mark.slow
def test_web_pages_books_and_labelled_text_meet_coris(project):
    for folder in (DATA / "italian").iterdir():
        project.source(folder.name, path=str(folder), section=folder.name)
    project.source("files", path=str(DATA / "formats"), section="auto")
    project.source("web", path=str(DATA / "web"), section="auto", kind="web", priority=2)
    project.build(design="coris")
    rows = project.table("data")
    shares = dict(
        rows.group_by("section").agg(pl.col("tokens").sum() / rows["tokens"].sum()).rows()
    )
    assert (shares["press"], shares["ephemera"]) == pytest.approx((0.38, 0.05), abs=0.001)
    assert len(rows.filter(source="web")) > 20
