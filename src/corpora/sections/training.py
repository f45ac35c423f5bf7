"""Training: the same weight for each section, and within it for each outlet."""

from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from corpora.columns import TEXT
from corpora.compiled import Array
from corpora.engine.task import Task
from corpora.engine.workshop import Workshop
from corpora.sections.classifier import SHORT, Card, Weights, short_counts, softmax
from corpora.sections.features import BITS, PIECE_BYTES, Pieces, pieces_of

MODEL = "sections.bin"
PER_SECTION, MAX_REPEATS = 450, 4
# A feature of few outlets tells the outlet, and one that is in more pieces than two sections
# have tells little.
MIN_OUTLETS, MAX_SECTIONS = 5, 1.8
FASTTEXT = {"lr": 1.2, "dim": 16, "bucket": 0, "thread": 1, "verbose": 0}
_UPDATES, _MIN_EPOCHS, _FOLDS = 10_800, 4, 3
# What calibration gave on Italian; it stands where no outlet can be spared to calibrate on.
_USUAL_SCALE = 0.4


def trained_classifier(workshop: Workshop, examples: pl.DataFrame, seed: int) -> Path:
    task = training_task(workshop, examples, seed)
    workshop.run_here(task)
    return task.folder / MODEL


def training_task(workshop: Workshop, examples: pl.DataFrame, seed: int) -> Task:
    """A task that writes MODEL."""
    order = pl.col("hash").hash(seed % 2**63)
    chosen = examples.sort(order).filter(
        pl.int_range(pl.len()).over("outlet", "section") < PER_SECTION
    )
    key = (chosen["hash"].to_numpy(), chosen["outlet"].to_list(), chosen["section"].to_list())
    work = partial(_train, chosen.select("outlet", "section", "text", "hash"))
    return workshop.task("train classifier", key, work, 4 * PIECE_BYTES * len(chosen))


def balanced(examples: pl.DataFrame) -> Array:
    """Row numbers, in random order: PER_SECTION for each section, spread evenly over outlets."""
    generator, chosen = np.random.default_rng(0), []
    numbered = examples.select("section", "outlet").with_row_index()
    for section in numbered.sort("section", "outlet", "index").partition_by("section"):
        outlets = [rows["index"].to_numpy() for rows in section.partition_by("outlet")]
        share = -(-PER_SECTION // len(outlets))
        rows = np.concatenate(
            [np.resize(own, min(share, MAX_REPEATS * len(own))) for own in outlets]
        )
        chosen.append(np.resize(generator.permutation(rows), PER_SECTION))
    return generator.permutation(np.concatenate(chosen))


def _train(examples: pl.DataFrame, folder: Path) -> None:
    sections = sorted(examples["section"].unique())
    examples = examples.with_columns(label=pl.col("section").rank("dense").cast(int) - 1)
    _fit(examples, folder).save_model(str(folder / MODEL))
    used = examples[np.unique(balanced(examples))]
    counts = dict(used.group_by("outlet").len().sort("outlet").iter_rows())
    Card(sections, _scale(examples, folder), counts, used["hash"].to_list()).append_to(
        folder / MODEL
    )


def _fit(examples: pl.DataFrame, folder: Path) -> Any:
    import fasttext

    rows, order = np.unique(balanced(examples), return_inverse=True)
    used = examples[rows]
    texts = used["text"].str.head(PIECE_BYTES).to_arrow().cast(TEXT)
    everything = np.arange(1 << BITS, dtype=np.int32)
    wanted = _telling(pieces_of(texts, everything), used["outlet"], used["label"].n_unique())
    pieces = pieces_of(texts, np.where(wanted, everything, np.int32(-1)))
    words = np.empty(1 << BITS, object)
    words[wanted] = np.flatnonzero(wanted).astype(str)
    spans, shorts = list(pairwise(pieces.ends.tolist())), short_counts(pieces)
    lines = [
        " ".join(
            [f"__label__{label}", *words[pieces.features[slice(*spans[n])]], *[SHORT] * shorts[n]]
        )
        for label, n in zip(used["label"], pieces.firsts[:-1], strict=True)
    ]
    (path := folder / "examples.txt").write_text("".join(f"{lines[n]}\n" for n in order))
    try:
        return fasttext.train_supervised(
            str(path), epoch=max(_UPDATES // len(order), _MIN_EPOCHS), **FASTTEXT
        )
    finally:
        path.unlink()


def _telling(pieces: Pieces, outlets: pl.Series, sections: int) -> Array:
    """Whether each feature is worth learning."""
    numbers = outlets.rank("dense").to_numpy().astype(np.int64)
    owners = np.repeat(np.repeat(numbers, np.diff(pieces.firsts)), np.diff(pieces.ends))
    pairs = pl.Series(owners << BITS | pieces.features).unique().to_numpy()
    in_outlets = np.bincount(pairs & (1 << BITS) - 1, minlength=1 << BITS)
    in_pieces = np.bincount(pieces.features, minlength=1 << BITS)
    least = min(MIN_OUTLETS, -(-outlets.n_unique() // 6))
    common = in_pieces > MAX_SECTIONS / min(sections, 6) * len(pieces.sizes)
    return np.asarray((in_outlets >= least) & (in_pieces > 1) & ~common)


def _scale(examples: pl.DataFrame, folder: Path) -> float:
    """The factor under which outlets that a model has not seen are likeliest (temperature)."""
    outlets = examples.group_by("outlet").agg(pl.col("label").min()).sort("label", "outlet")
    folds = examples.join(
        outlets.select("outlet").with_row_index("n"), "outlet", maintain_order="left"
    )
    scores, labels = [], []
    for fold in range(_FOLDS):
        # A section keeps its last outlet, or the model could not learn it.
        out = pl.col("n") % _FOLDS == fold
        out = out & ~out.all().over("label")
        if len(test := folds.filter(out)):
            test = test[balanced(test)]
            weights = Weights(_fit(folds.filter(~out), folder))
            scores.append(weights.scores(test["text"].to_arrow().cast(TEXT)))
            labels.append(test["label"].to_numpy())
    if not scores:
        return _USUAL_SCALE
    table, truth = np.concatenate(scores), np.concatenate(labels)
    scales = np.geomspace(0.05, 2, 50)
    fits = [np.log(softmax(s * table)[np.arange(len(truth)), truth] + 1e-9).sum() for s in scales]
    return round(float(scales[np.argmax(fits)]), 4)
