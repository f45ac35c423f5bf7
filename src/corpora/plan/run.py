"""A plan: the build itself, run on a sample, with its ledger scaled up."""

import json
import os
from collections import defaultdict
from dataclasses import dataclass, replace

import loky
import numpy as np
import polars as pl
import pyarrow as pa

from corpora.build.cleaning import Cleaning
from corpora.build.inputs import Inputs, find_inputs
from corpora.build.run import assemble, given_tokenizer
from corpora.clean.withdrawal_list import lists_in_force, read_requests
from corpora.clean.withdrawn import Requests
from corpora.disk import folder_bytes
from corpora.engine.task import RECEIPT
from corpora.engine.workshop import Workshop
from corpora.errors import QuotaError
from corpora.plan.supply import Interval, Supply, estimate
from corpora.progress import Progress
from corpora.provenance.texts import as_stored
from corpora.read.sampling import Sample
from corpora.recipe.model import Arm, MaxShare, Recipe, as_recipe
from corpora.sections.examples import require_labelled_text
from corpora.store.corpus import Corpus
from corpora.tokens.tokenizer import sample_budget

# Inputs up to this size are not worth sampling.
WHOLE_BYTES = 2 << 20
_EXAMPLES, _EXCERPT = 2, 160
_WORKER_MEMORY, _COORDINATOR_MEMORY, _MEMORY_PER_DOCUMENT = 600e6, 500e6, 100
_FIXED_STAGES = ("train classifier", "load tokenizer", "read benchmarks", "read block lists")


@dataclass(frozen=True)
class Rejection:
    """What one rule would reject."""

    reason: str
    share: float
    """In percent of the input's text."""
    examples: list[dict[str, str]]


@dataclass(frozen=True)
class Plan:
    input_bytes: int
    bytes_read: int
    documents: int
    sections: list[Supply]
    feasible: Interval
    """The tokens of the largest corpus that the design allows."""
    limited_by: str | None
    rejections: list[Rejection]
    workers: int
    seconds: float
    memory_bytes: int
    corpus_bytes: int
    work_bytes: int
    notes: list[str]
    """What makes the intervals as wide as they are, and what they leave out."""


def plan_corpus(
    recipe: Recipe | str | os.PathLike[str],
    *,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Plan:
    """Estimate a build from under a tenth of its inputs. Nothing is kept on disk."""
    recipe, workers = as_recipe(recipe), workers or loky.cpu_count()
    inventories = find_inputs(recipe)
    if recipe.learns_sections:
        require_labelled_text(recipe)
    # Everything that survives is selected, so that it is counted.
    everything = {"size": "max", "heldout": "0%", "max_share": MaxShare(), "tolerance": 100}
    sources = [source.model_copy(update={"cap": None}) for source in recipe.sources]
    trial = recipe.model_copy(
        update=everything | {"sources": sources, "arm": Arm.model_validate({"design": "natural"})}
    )
    with Workshop.temporary(workers, progress) as workshop:
        folder = workshop.folder.parent
        sample = Sample(inventories, folder, WHOLE_BYTES)
        copies = [
            replace(found, files=[t.copy for t in own])
            for found, own in zip(inventories, sample.taken, strict=True)
        ]
        inputs, target = Inputs(workshop, trial, copies, sample.is_whole), folder / "corpus"
        target.mkdir()
        try:
            assemble(
                workshop,
                inputs,
                Cleaning(workshop, trial),
                given_tokenizer(workshop, trial),
                "",
                target,
            )
        except QuotaError as error:
            raise QuotaError(str(error).rpartition("\n")[0]) from None
        ledger = _scaled(Corpus(target), recipe, sample)
        supplies, feasible, limit, notes = estimate(recipe, ledger, sample.is_whole)
        growth = float(
            ledger.select((pl.col("bytes") * pl.col("scale")).sum() / pl.col("bytes").sum()).item()
        )
        documents = round(float(ledger["scale"].sum()))
        tokens = feasible.estimate if recipe.size == "max" else recipe.size
        stored = {kind: folder_bytes(target / kind) for kind in ("data", "tokens", "ledger")}
        counted = int(ledger.filter(outcome="selected")["tokens"].sum())
        per_token = (stored["data"] + stored["tokens"]) / counted
        return Plan(
            sample.total_bytes,
            sample.bytes_read,
            documents,
            supplies,
            feasible,
            limit,
            _rejections(recipe, inputs, ledger),
            workers,
            round(_seconds(workshop, recipe, ledger, growth) + sample.seconds / workers, 1),
            round(
                _COORDINATOR_MEMORY
                + _MEMORY_PER_DOCUMENT * documents
                + _WORKER_MEMORY * workers * (workers > 1)
            ),
            round(per_token * tokens + stored["ledger"] * documents / len(ledger)),
            round(
                growth
                * sum(folder_bytes(workshop.folder / stage) for stage in ("scan", "band", "count"))
            ),
            notes,
        )


def _scaled(corpus: Corpus, recipe: Recipe, sample: Sample) -> pl.DataFrame:
    """The ledger, with what each row stands for."""
    files = [
        (source.name, taken.copy.name, taken.scale, taken.from_start, taken.for_others)
        for source, own in zip(recipe.sources, sample.taken, strict=True)
        for taken in own
    ]
    flags = ["from_start", "for_others"]
    scales = pl.DataFrame(files, ["source", "source_file", "scale", *flags], orient="row")
    rows = corpus.ledger().collect().join(scales, ["source", "source_file"], "left")
    # Members of an archive that was read whole stand for themselves.
    rows = rows.with_columns(pl.col("scale").fill_null(1), pl.col(flags).fill_null(False))
    return rows.sort("source", "source_file", "source_row")


def _seconds(workshop: Workshop, recipe: Recipe, ledger: pl.DataFrame, growth: float) -> float:
    """A task's first run loads or compiles kernels, so each stage goes by its typical task."""
    stages = defaultdict(list)
    for path in workshop.folder.glob(f"*/*/{RECEIPT}"):
        receipt = json.loads(path.read_bytes())
        stages[path.parts[-3]].append((receipt["cpu_seconds"], receipt["weight"]))
    # Writing costs about as much as counting; its tasks are gone by now.
    stages["write"], total = stages["count"], 0.0
    for stage, tasks in stages.items():
        seconds, weights = np.array(tasks).T
        order = np.argsort(rates := seconds / weights)
        typical = rates[order][np.searchsorted(weights[order].cumsum(), weights.sum() / 3)]
        if stage in _FIXED_STAGES:
            total += seconds.sum()
        elif stage == "train tokenizer":
            full = min(weights.sum() * growth, sample_budget(recipe.tokenizer.train or 0))
            total += seconds.sum() * (full / weights.sum()) ** 0.75 / min(workshop.workers, 2)
        else:
            total += typical * weights.sum() * growth / workshop.workers
    return float(total)


def _rejections(recipe: Recipe, inputs: Inputs, ledger: pl.DataFrame) -> list[Rejection]:
    size = pl.col("bytes") * pl.col("scale")
    rejected = (
        ledger.with_columns(share=100 * size / size.sum()).filter(outcome="rejected").sort("id")
    )
    shown = rejected.group_by("reason", maintain_order=True).head(_EXAMPLES)
    wanted, texts = set(shown["id"]), dict[str, str]()
    for job in (job for job in inputs.jobs if recipe.sources[job.source].name in shown["source"]):
        if not any(piece.part or file.archive for file, piece in job.reader.pieces):
            for batch in job.reader.run():
                for rows in batch.all_rows:
                    own = pl.DataFrame(rows.select(["id", "text"])).filter(
                        pl.col("id").is_in(wanted)
                    )
                    texts |= dict(own.iter_rows())

    withdrawn = Requests(read_requests(lists_in_force(recipe)))

    def example(row: dict[str, str]) -> dict[str, str]:
        masked = as_stored(pa.array([texts.get(row["id"], "")]), recipe.language.code, recipe.mask)
        if len(masked) and withdrawn.quoting(pa.record_batch({"text": masked}))[0] >= 0:
            masked = masked[:0]
        start = " ".join("".join(masked.to_pylist())[: 4 * _EXCERPT].split())[:_EXCERPT]
        return {"source": row["source"], "detail": row["detail"] or "", "text": start}

    totals = rejected.group_by("reason").agg(pl.col("share").sum()).sort(-pl.col("share"), "reason")
    return [
        Rejection(
            reason, round(share, 2), list(map(example, shown.filter(reason=reason).to_dicts()))
        )
        for reason, share in totals.iter_rows()
    ]
