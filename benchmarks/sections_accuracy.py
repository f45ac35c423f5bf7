"""The section classifier beside TF-IDF with logistic regression, each source held out in turn.

    python benchmarks/sections_accuracy.py

The peer is trained twice: on our balanced pieces, and on the start of every other document.
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from italian import data_folder
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import corpora
from corpora.build.classifier import scanned_sample
from corpora.sections.examples import gather_examples
from corpora.sections.scores import scored
from corpora.sections.training import balanced

TARGET_GAIN, AIM, TARGET_PRECISION, TARGET_COVERAGE = 0.05, 0.80, 0.85, 0.5


def peer(train, test, rows_of):
    words = CountVectorizer(min_df=3, dtype=np.float32)
    known, unknown = words.fit_transform(train["text"]), words.transform(test["text"])
    found = []
    for source in test["source"].unique():
        others = np.flatnonzero(train["source"] != source)
        rows, own = others[rows_of(train[others])], np.flatnonzero(test["source"] == source)
        regression = LogisticRegression(C=10, class_weight="balanced", tol=1e-3)
        model = make_pipeline(TfidfTransformer(sublinear_tf=True), regression)
        odds = model.fit(known[rows], train["section"][rows]).predict_proba(unknown[own])
        guesses = {"predicted": model.classes_[odds.argmax(1)].tolist(), "confidence": odds.max(1)}
        found.append(test[own].select("section", outlet="source").hstack(pl.DataFrame(guesses)))
    found = pl.concat(found)
    return scored(found, found["confidence"].median())


def main(scratch):
    sources = [
        {
            "name": path.name.split(".")[0],
            "path": str(path),
            "section": path.parent.name,
            "kind": "edited",
        }
        for path in sorted(data_folder().glob("italian/*/*.zst"))
    ]
    recipe = corpora.Recipe.parse({"language": "it", "design": "coris", "sources": sources})
    corpora.train_sections(recipe, scratch / "model.bin")
    results = {"ours": corpora.evaluate_sections(scratch / "model.bin", recipe)}
    with scanned_sample(recipe, recipe.sources) as (workshop, scans):
        pieces = gather_examples(workshop, recipe, scans)
        batches = (batch for scan, _ in scans for batch in scan.documents())
        documents = pl.concat(
            pl.DataFrame(b.select(["source", "section", "text"])) for b in batches
        )
    starts = documents.with_columns(pl.col("text").str.head(2000))
    results["TF-IDF, our pieces"] = peer(pieces, documents, balanced)
    results["TF-IDF, all documents"] = peer(starts, documents, lambda rows: np.arange(len(rows)))

    print("| classifier | macro-F1 | with equal sources | confident | right among those |")
    for name, r in results.items():
        figures = f"{r.macro_f1:.3f} | {r.macro_f1_by_outlet:.3f} | {r.coverage:.1%}"
        print(f"| {name} | {figures} | {r.confident_precision:.1%} |")
    ours = results.pop("ours")
    gain = ours.macro_f1 - max(result.macro_f1 for result in results.values())
    print(f"Gain {gain:.3f} (target {TARGET_GAIN}; aim for macro-F1 {AIM}).")
    print(f"Targets: {TARGET_PRECISION:.0%} right among at least {TARGET_COVERAGE:.0%}.")
    print(f"Calibration error {ours.calibration_error:.3f}; {ours.documents:,} documents.")
    print(*ours.sections, *ours.outlets, sep="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
