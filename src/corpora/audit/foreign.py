"""Data sets that we did not build: their distance from a design, and their use as a reference."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from corpora.audit.words import PIECE, PIECES, pieces_of, sampled_pieces
from corpora.batch import Batch
from corpora.build.inputs import Inputs, find_inputs
from corpora.disk import Place
from corpora.engine.workshop import Workshop
from corpora.errors import InputError
from corpora.read.sampling import Sample
from corpora.recipe.designs import section_key
from corpora.recipe.model import Recipe
from corpora.sections.classifier import check_classifier
from corpora.sections.steps import Classify
from corpora.store.corpus import Corpus
from corpora.store.manifest import MANIFEST, is_manifest

WHOLE_BYTES = 256 << 20


@dataclass(frozen=True)
class Share:
    section: str
    target: float
    share: float
    """In percent of the bytes of text that got a section."""
    documents: int
    bytes: int


@dataclass(frozen=True)
class Distance:
    """How far a data set is from a design."""

    passed: bool
    distance: float
    """The percentage of its text that would have to change section."""
    sections: list[Share]
    usable: float
    """The percentage of its text in the largest subset that meets the design."""
    limited_by: str
    unsorted: float
    """The percentage of its text that got no section of the design."""
    notes: list[str]


def audit_dataset(
    path: Place,
    design: str | Mapping[str, float | str],
    *,
    classifier: Place | None = None,
    text: str = "text",
    section: str = "section",
    tolerance: float = 0.1,
) -> Distance:
    """Sort any files that a source may name, and compare their shares with a design's.

    Sections come from `classifier`, or without one from the field `section`.
    """
    path = Path(path, "data") if is_manifest(Path(path, MANIFEST)) else path
    source = {"text": text, "section": "auto" if classifier else {"column": section}}
    recipe = _recipe(path, source, design=design, tolerance=tolerance)
    if not recipe.design:
        raise InputError("--design: `natural` has no shares to be far from. Name another.")
    model = Path(classifier).absolute() if classifier else None
    if model:
        check_classifier(model, recipe)
    sums, scales = [], set()
    for batch, scale in _batches(recipe):
        if len(batch.documents):
            Classify(model, None).apply(batch)
        for rows in batch.all_rows:
            table = pl.DataFrame(rows.select(["section", "source_file", "text"]))
            times = pl.col("source_file").replace_strict(scale, default=1, return_dtype=pl.Float64)
            size = (pl.col("text").str.len_bytes() * times).sum()
            sums += table.group_by("section").agg(documents=times.sum(), bytes=size).rows()
        scales |= set(scale.values())
    totals = {section_key(name): np.zeros(2) for name in recipe.design}
    for name, *counts in sums:
        if (key := section_key(name or "")) in totals:
            totals[key] += counts
    documents, sizes = np.array(list(totals.values())).T
    if not sizes.sum():
        raise InputError(
            f"{path}: no document gets a section of the design. Give --classifier, or name the "
            "field with --section; and the text's with --text."
        )
    targets, shares = np.array(list(recipe.design.values())), 100 * sizes / sizes.sum()
    everything = sum(size for *_, size in sums)
    allowed = np.where(targets > 0, 100 * sizes / targets.clip(1e-12), np.inf)
    notes = ["Shares are of bytes of text, before any cleaning."]
    notes += ["They are predicted by the classifier, and unverified."] * bool(model)
    notes += ["They are estimated from a sample."] * (max(scales) > 1)
    columns = (targets.tolist(), shares.round(2).tolist(), map(round, documents), map(round, sizes))
    return Distance(
        passed=bool(np.abs(shares - targets).max() <= tolerance),
        distance=round(float(np.abs(shares - targets).sum() / 2), 2),
        sections=[Share(*row) for row in zip(recipe.design, *columns, strict=True)],
        usable=round(float(100 * allowed.min() / everything), 2),
        limited_by=list(recipe.design)[allowed.argmin()],
        unsorted=round(float(100 - 100 * sizes.sum() / everything), 2),
        notes=notes,
    )


def reference_pieces(path: Place, language: str) -> pl.DataFrame:
    """Pieces of a corpus of ours, or of any text. That has its sections from the field
    `section`, or else from its folders' names."""
    if is_manifest(Path(path, MANIFEST)):
        with (corpus := Corpus(path)).reading():
            return sampled_pieces(corpus)
    found = [pl.DataFrame(schema=PIECE | {"size": pl.Float64})]
    for batch, _ in _batches(_recipe(path, {}, design="natural", language=language)):
        rows = pl.DataFrame(batch.documents)
        stated = [pl.col(name).cast(pl.String) for name in rows.columns if name == "input_section"]
        folder = pl.col("source_file").str.extract("^([^/.]*)")
        for own in rows.with_columns(section=pl.coalesce(*stated, folder)).partition_by("section"):
            pieces = pieces_of(own, PIECES)
            size = own["text"].str.len_bytes().sum() / max(len(pieces), 1)
            found.append(pieces.with_columns(size=pl.lit(size, pl.Float64)))
    if not len(pieces := pl.concat(found)):
        raise InputError(f"{path}: the reference holds no text. Name a corpus, a file or a folder.")
    # Each piece is kept with a chance that goes with the text that it stands for.
    pieces = pieces.with_columns(draw=np.random.default_rng(0).exponential(size=len(pieces)))
    rank = (pl.col("draw") / pl.col("size")).rank().over("section")
    return pieces.filter(rank <= 2 * PIECES).select(list(PIECE))


def _recipe(path: Place, source: dict[str, Any], **settings: Any) -> Recipe:
    source = {"name": "data", "path": str(path), "kind": "edited"} | source
    return Recipe.parse({"language": "en", "sources": [source], **settings}, origin="audit")


def _batches(recipe: Recipe) -> Iterator[tuple[Batch, dict[str, float]]]:
    """The documents of the recipe's one source, or of a sample; and what each file stands for."""
    (found,) = find_inputs(recipe)
    with Workshop.temporary(1, None) as workshop:
        (taken,) = Sample([found], workshop.folder.parent, WHOLE_BYTES).taken
        scales = {own.copy.name: own.scale for own in taken}
        for job in Inputs(workshop, recipe, [replace(found, files=[t.copy for t in taken])]).jobs:
            yield from ((batch, scales) for batch in job.reader.run())
