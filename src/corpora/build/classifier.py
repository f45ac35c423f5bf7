"""The section classifier outside a build: train it, evaluate it, and draw pages to label."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import xxhash

from corpora.build.cleaning import Cleaning
from corpora.build.inputs import Inputs, find_inputs
from corpora.build.scan import scan_jobs
from corpora.columns import TEXT
from corpora.disk import Place
from corpora.engine.fingerprint import fingerprint
from corpora.engine.workshop import Workshop
from corpora.errors import InputError, listing
from corpora.progress import Progress
from corpora.recipe.designs import section_key
from corpora.recipe.model import Classifier, Recipe, as_recipe
from corpora.recipe.source import Source
from corpora.sections import examples as known
from corpora.sections.classifier import Card, check_classifier, load_classifier
from corpora.sections.scores import Evaluation, scored
from corpora.sections.sheets import new_sheet, read_labels, write_sheet
from corpora.sections.training import MODEL, trained_classifier, training_task
from corpora.store.corpus import Corpus
from corpora.store.scanned import Scanned

# Of a larger source, a seeded choice of files and pieces is read.
SOURCE_BYTES = 256 << 20
MAX_FOLDS = 40
_PREDICTED = dict.fromkeys(("outlet", "section", "predicted"), pl.String) | {
    "confidence": pl.Float64
}


def train_sections(
    recipe: Recipe | Place,
    out: Place,
    *,
    labels: Sequence[Place] = (),
    workers: int | None = None,
    progress: Progress | None = None,
) -> Card:
    """Learn a classifier from the recipe's labelled sources and from sheets of labelled pages."""
    recipe, path = as_recipe(recipe), Path(out)
    if path.exists() and not (path.is_file() and Card.of(path)):
        raise InputError(f"{path} holds something other than a classifier. Give --out a new file.")
    sheets = [*recipe.classifier.labels, *(str(Path(sheet).absolute()) for sheet in labels)]
    recipe = recipe.model_copy(
        update={"classifier": recipe.classifier.model_copy(update={"labels": sheets})}
    )
    known.require_labelled_text(recipe)
    path.parent.mkdir(parents=True, exist_ok=True)
    with scanned_sample(recipe, _labelled(recipe), workers, progress) as (workshop, scans):
        examples = known.gather_examples(workshop, recipe, scans)
        shutil.move(trained_classifier(workshop, examples, recipe.seed), path)
    card = Card.of(path)
    assert card
    return card


def evaluate_sections(
    model: Place,
    recipe: Recipe | Place,
    *,
    labels: Sequence[Place] = (),
    workers: int | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Test a classifier on the recipe's labelled sources, or on sheets of labelled pages.

    A source that the model has learnt from is predicted by one trained again without it.
    """
    recipe, path = as_recipe(recipe), Path(model).absolute()
    check_classifier(path, recipe)
    if labels:
        return _on_sheets(path, recipe, labels)
    if not (sources := _labelled(recipe)):
        raise InputError(f"{recipe.origin}: no source has sections to test on. Give --labels.")
    with scanned_sample(recipe, sources, workers, progress) as (workshop, scans):
        examples = known.gather_examples(workshop, recipe, scans, complete=False)
        models, notes = _unseen_by(workshop, path, examples, recipe.seed)
        work = partial(_predict, known.lone_sources(examples), models)
        tasks = [
            workshop.task("predict", scan.folder.name, partial(work, scan), scan.text_bytes // 4)
            for scan, _ in scans
        ]
        workshop.run(tasks)
        rows = pl.concat(pl.read_parquet(task.folder / "predicted.parquet") for task in tasks)
    if not len(rows):
        raise InputError(
            f"Nothing can be held out. {' '.join(notes)} Add sources, or give --labels."
        )
    return _scored(known.respelt(rows, recipe), path, recipe, notes)


def sample_pages(
    origin: Recipe | Place,
    out: Place,
    *,
    count: int = 300,
    workers: int | None = None,
    progress: Progress | None = None,
) -> int:
    """Write a sheet of pages to label, and return how many it has.

    From a recipe, they are `auto` or web pages that pass the filters; from a corpus's folder,
    selected pages that got their section from the classifier.
    """
    path = new_sheet(Path(out))
    if not isinstance(origin, Recipe) and Path(origin).is_dir():
        corpus = Corpus(origin)
        sections, pages = list(corpus.manifest.design), corpus.predicted_sample(count)
    else:
        recipe = as_recipe(origin)
        chosen = [s for s in recipe.sources if s.is_auto] or [
            s for s in recipe.sources if s.kind == "web"
        ]
        unsorted = [source.model_copy(update={"section": "unsorted"}) for source in chosen]
        with scanned_sample(recipe, unsorted, workers, progress) as (_, scans):
            sections, pages = recipe.section_names, _some_pages([scan for scan, _ in scans], count)
    if not len(pages):
        raise InputError(
            "There is no page to label: none has `section: auto` and passes the filters."
        )
    write_sheet(path, pages, sections)
    return len(pages)


def _labelled(recipe: Recipe) -> list[Source]:
    return [source for source in recipe.sources if not source.is_auto]


@contextmanager
def scanned_sample(
    recipe: Recipe,
    sources: list[Source],
    workers: int | None = None,
    progress: Progress | None = None,
) -> Iterator[tuple[Workshop, list[tuple[Scanned, int]]]]:
    """Scans of up to SOURCE_BYTES of each source, in a temporary folder."""
    least = Classifier(min_confidence=recipe.classifier.min_confidence)
    recipe = recipe.model_copy(update={"sources": sources, "classifier": least})
    inventories = find_inputs(recipe)
    count = sum(len(found.files) for found in inventories)
    for n, found in enumerate(inventories):
        files = sorted(found.files, key=lambda file: xxhash.xxh3_64_intdigest(file.name.encode()))
        enough = np.searchsorted(np.cumsum([file.size for file in files]), SOURCE_BYTES) + 1
        inventories[n] = replace(found, files=sorted(files[:enough], key=lambda file: file.name))
    with Workshop.temporary(workers, progress) as workshop:
        inputs = Inputs(
            workshop, recipe, inventories, count == sum(len(i.files) for i in inventories)
        )
        room, jobs = [SOURCE_BYTES] * len(sources), []
        for job in sorted(inputs.jobs, key=lambda job: fingerprint(job.key)):
            jobs += [job] if room[job.source] > 0 else []
            room[job.source] -= job.weight
        inputs.is_whole &= len(jobs) == len(inputs.jobs)
        parts = scan_jobs(workshop, inputs, Cleaning(workshop, recipe), jobs)
        yield workshop, [part[:2] for part in parts]


def _unseen_by(
    workshop: Workshop, path: Path, examples: pl.DataFrame, seed: int
) -> tuple[dict[str, Path], list[str]]:
    """For each outlet that can be tested, a model that has not seen it; and notes on that."""
    card, outlets = load_classifier(path).card, sorted(examples["outlet"].unique())
    if not card:
        note = "This model does not say what it learnt from; its own sources would flatter it."
        return dict.fromkeys(outlets, path), [note]
    met = examples.filter(pl.col("hash").is_in(card.text_hashes))["outlet"]
    seen = sorted({*met, *card.examples} & set(outlets))
    alone = examples.filter(pl.col("outlet").n_unique().over("section") == 1)["outlet"]
    stuck = sorted(set(alone) & set(seen))
    spared = [name for name in seen if name not in stuck and not name.startswith(known.SHEET)]
    folds = [spared[n::MAX_FOLDS] for n in range(min(len(spared), MAX_FOLDS))]
    tasks = [
        training_task(workshop, examples.filter(~pl.col("outlet").is_in(f)), seed) for f in folds
    ]
    workshop.run(tasks)
    models = {name: path for name in outlets if name not in seen}
    models |= {
        name: t.folder / MODEL for fold, t in zip(folds, tasks, strict=True) for name in fold
    }
    notes = [f"Trained again without each of {len(spared)} outlets in turn."] if spared else []
    if lone := sorted(set(known.lone_sources(examples))):
        notes.append(
            f"Alone in a section, so held out by groups of files, which flatters: {listing(lone)}."
        )
    if stuck:
        notes.append(f"Not tested, as nothing else teaches their sections: {listing(stuck)}.")
    return models, notes


def _predict(lone: list[str], models: dict[str, Path], scan: Scanned, folder: Path) -> None:
    found = [pl.DataFrame(schema=_PREDICTED)]
    for batch in scan.documents():
        rows = pl.DataFrame(batch.select(["source", "source_file", "section", "text"]))
        for own in known.with_outlets(rows, lone).partition_by("outlet"):
            if model := models.get(own["outlet"][0]):
                found.append(_predicted(model, own))
    pl.concat(found).write_parquet(folder / "predicted.parquet")


def _predicted(model: Path, rows: pl.DataFrame) -> pl.DataFrame:
    names, confidence = load_classifier(model).predict(rows["text"].to_arrow().cast(TEXT))
    return rows.select("outlet", "section", predicted=pl.Series(names), confidence=confidence)


def _scored(rows: pl.DataFrame, model: Path, recipe: Recipe, notes: list[str]) -> Evaluation:
    spellings = {section_key(name): name for name in rows["section"].unique()}
    names = {name: spellings.get(section_key(name), name) for name in rows["predicted"].unique()}
    least = load_classifier(model).threshold(recipe.classifier.min_confidence)
    return replace(
        scored(rows.with_columns(pl.col("predicted").replace(names)), least), notes=notes
    )


def _on_sheets(model: Path, recipe: Recipe, sheets: Sequence[Place]) -> Evaluation:
    pages, card = (
        read_labels(
            map(Path, sheets), list(recipe.design) or load_classifier(model).sections, others=True
        ),
        Card.of(model),
    )
    learnt = known.with_hashes(pages)["hash"].is_in(card.text_hashes if card else [])
    if learnt.all():
        raise InputError("The model has learnt from these pages. Test it on another sheet.")
    rows = _predicted(model, pages.filter(~learnt).with_columns(outlet=pl.lit(known.SHEET)))
    notes = [f"Left out {learnt.sum()} pages that the model has learnt from."] * learnt.any()
    return _scored(rows, model, recipe, notes)


def _some_pages(scans: Sequence[Scanned], count: int) -> pl.DataFrame:
    """Those with the lowest hashes of their text, which is a uniform sample without copies."""
    pages = pl.DataFrame(schema=dict.fromkeys(("id", "url", "text", "text_hash"), pl.String))
    for batch in (batch for scan in scans for batch in scan.documents()):
        pages = pl.concat([pages, pl.DataFrame(batch.select(pages.columns))])
        pages = pages.sort("text_hash", "id").unique("text_hash", keep="first", maintain_order=True)
        pages = pages.head(count)
    return pages
