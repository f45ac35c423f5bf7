"""The scan: every input document is read, cleaned, given its section and signed."""

import pickle
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from datatrove.pipeline.base import PipelineStep

from corpora.batch import Batch
from corpora.build.cleaning import Cleaning
from corpora.build.inputs import Inputs, Job
from corpora.clean import site_lines
from corpora.columns import DOCUMENT
from corpora.compiled import Array
from corpora.engine.task import SCRATCH, Task
from corpora.engine.workshop import Workshop
from corpora.errors import InputError
from corpora.read.endings import WITH_OWN_FIELDS
from corpora.read.fields import common_type
from corpora.read.source import FEW_UNREADABLE, SourceReader, missing_field, named_fields
from corpora.recipe.source import Source
from corpora.sections.examples import gather_examples
from corpora.sections.training import trained_classifier
from corpora.store.catalog import Catalog
from corpora.store.scan_writer import ScanWriter
from corpora.store.scanned import Scanned

MAX_UNREADABLE_SHARE = 0.01
_SHARD_LINES = 1 << 22
_PARSED = "parsed.pickle"
# A scan, its source's number, and its writer's summary.
Part = tuple[Scanned, int, dict[str, Any]]


@dataclass
class Scan:
    """What the scan found."""

    catalog: Catalog
    schema: pa.Schema
    """The columns of every document shard."""
    changes: Counter[str]


def scan_sources(workshop: Workshop, inputs: Inputs, cleaning: Cleaning) -> Scan:
    """Raises `InputError` if a source is misnamed or mostly unreadable."""
    parts = scan_and_sort(workshop, inputs, cleaning)
    inputs.clear_scratch()
    if not any(record.documents for record in inputs.records.values()):
        raise InputError("The sources' files hold no documents. Correct their paths.")
    types, changes = defaultdict(set), Counter[str]()
    for _, _, summary in parts:
        changes += summary["changes"]
        for name, observed in summary["types"].items():
            types[name].update(observed)
    fields = [pa.field(name, common_type(types[name])) for name in sorted(types)]
    catalog = Catalog([(*part[:2], part[2]["sections"]) for part in parts], inputs.recipe.design)
    return Scan(catalog, pa.schema([*DOCUMENT, *fields]), changes)


def scan_and_sort(workshop: Workshop, inputs: Inputs, cleaning: Cleaning) -> list[Part]:
    """If a classifier has to be learnt, the labelled sources go first."""
    recipe = inputs.recipe
    if recipe.learns_sections:
        labelled = [job for job in inputs.jobs if not recipe.sources[job.source].is_auto]
        parts = scan_jobs(workshop, inputs, cleaning, labelled)
        examples = gather_examples(workshop, recipe, [part[:2] for part in parts])
        cleaning.use_classifier(trained_classifier(workshop, examples, recipe.seed))
    return scan_jobs(workshop, inputs, cleaning, inputs.jobs)


def scan_jobs(
    workshop: Workshop, inputs: Inputs, cleaning: Cleaning, jobs: Sequence[Job]
) -> list[Part]:
    sources = inputs.recipe.sources
    steps = {number: cleaning.steps(sources[number]) for number in {job.source for job in jobs}}
    tasks = []
    for job, (counted, lines) in zip(jobs, _site_lines(workshop, inputs, jobs), strict=True):
        own, key = steps[job.source]
        own = [site_lines.SiteLines(lines), *own] if len(lines) else own
        work = partial(_scan, job.reader, counted, own)
        tasks.append(workshop.task("scan", (job.key, key, lines), work, job.weight, job.input))
    summaries = inputs.run(jobs, tasks, last_use=True)
    by_source = defaultdict(list)
    for job, summary in zip(jobs, summaries, strict=True):
        by_source[job.source].append(summary)
    for number, own in by_source.items():
        inputs.records[sources[number].name].documents = _check(
            sources[number], own, inputs.is_whole
        )
    rows = zip(tasks, jobs, summaries, strict=True)
    return [(Scanned(task.folder, task.input), job.source, summary) for task, job, summary in rows]


def _site_lines(
    workshop: Workshop, inputs: Inputs, jobs: Sequence[Job]
) -> list[tuple[Task | None, Array]]:
    """For each job: the task that counted its lines, and the lines that it is to remove."""
    sources = inputs.recipe.sources
    counting = {
        n: workshop.task(
            "count site lines", job.key, partial(_count_lines, job.reader), job.weight, job.input
        )
        for n, job in enumerate(jobs)
        if sources[job.source].site_line_pages
    }
    counts = inputs.run([jobs[n] for n in counting], list(counting.values()))
    by_source, totals = defaultdict[int, list[int]](list), Counter[int]()
    for n, count in zip(counting, counts, strict=True):
        by_source[jobs[n].source] += [n] if count else []
        totals[jobs[n].source] += count
    lines: dict[int, Array] = {}
    for source, own in by_source.items():
        folders, pages = [counting[n].folder for n in own], sources[source].site_line_pages or 0
        shards = -(-totals[source] // _SHARD_LINES)
        tasks = [
            workshop.task(
                "find site lines",
                ([folder.name for folder in folders], pages, shard),
                partial(site_lines.find_repeated, folders, pages, shard, shards),
                20 * totals[source] // shards,
            )
            for shard in range(shards)
        ]
        workshop.run(tasks)
        found = [np.load(task.folder / site_lines.REPEATED) for task in tasks]
        if found and len(repeated := np.sort(np.concatenate(found))):
            lines |= {n: site_lines.among(counting[n].folder, repeated) for n in own}
    return [(counting.get(n), lines.get(n, np.empty(0, np.uint64))) for n in range(len(jobs))]


def _count_lines(reader: SourceReader, folder: Path) -> int:
    reader = copy(reader)
    if all(file.format in WITH_OWN_FIELDS for file, _ in reader.pieces):
        return site_lines.count_lines(_checked(reader), folder)
    # Parsing pages costs far more than keeping them until the scan.
    (folder / SCRATCH).mkdir()
    return site_lines.count_lines(_keeping(reader, folder / SCRATCH / _PARSED), folder)


def _keeping(reader: SourceReader, path: Path) -> Iterator[Batch]:
    with path.open("wb") as file:
        for batch in _checked(reader):
            pickle.dump((batch, reader.fields_seen, reader.rows), file, protocol=5)
            yield batch


def _kept(reader: SourceReader, path: Path) -> Iterator[Batch]:
    with path.open("rb") as file:
        while file.peek(1):
            batch, reader.fields_seen, reader.rows = pickle.load(file)
            yield batch
    path.unlink(missing_ok=True)


def _checked(reader: SourceReader) -> Iterator[Batch]:
    yield from reader.run()
    for member, piece in reader.pieces:
        file = member.archive or member
        # Asking a server costs a request, so only where pieces of two versions could be mixed.
        if (file.filesystem is None or piece.stop) and file.has_changed():
            raise InputError(f"{file.path} changed during the build. Run the command again.")


def _scan(
    reader: SourceReader, counted: Task | None, steps: list[PipelineStep], folder: Path
) -> dict[str, Any]:
    reader, writer = copy(reader), ScanWriter(folder)
    data = _checked(reader)
    if counted and counted.has([_PARSED]):
        data = _kept(reader, counted.folder / SCRATCH / _PARSED)
    for step in (*steps, writer):
        data = step(data)
    return writer.summary | {"fields": list(reader.fields_seen), "rows": reader.rows}


def _check(source: Source, summaries: list[dict[str, Any]], is_whole: bool) -> int:
    """Returns how many documents the source has."""
    rows, unreadable, damaged = (
        sum(summary[name] for summary in summaries) for name in ("rows", "unreadable", "damaged")
    )
    fields = dict.fromkeys(name for summary in summaries for name in summary["fields"])
    for name, key in named_fields(source).items() if fields and rows > unreadable - damaged else ():
        if name not in fields and (is_whole or key in ("text", "where")):
            raise missing_field(source, name, source.path, fields)
    if damaged > max(FEW_UNREADABLE, MAX_UNREADABLE_SHARE * rows) or 0 < rows == unreadable:
        examples = [line for summary in summaries for line in summary["examples"]][:3]
        raise InputError(
            f"Source '{source.name}': {unreadable:,} of {rows:,} documents are unreadable, too "
            "many to leave out. Mend or remove them. For example:\n  " + "\n  ".join(examples)
        )
    return int(rows)
