"""Surveying and scanning the sources: every input document is read, cleaned and signed once."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from datatrove.pipeline.base import PipelineStep

from corpora.clean import LanguageFilter, Mask, QualityFilter, Repair
from corpora.columns import DOCUMENT
from corpora.disk import checksum
from corpora.engine.fingerprint import stamp
from corpora.engine.task import SCRATCH, Task
from corpora.engine.workshop import Workshop
from corpora.errors import InputError
from corpora.read.fields import common_type
from corpora.read.files import InputFile, Inventory
from corpora.read.pieces import Piece
from corpora.read.source import FEW_UNREADABLE, SourceReader, missing_field, named_fields
from corpora.read.survey import bundles, survey
from corpora.recipe.model import Recipe, Source
from corpora.store.catalog import Catalog
from corpora.store.manifest import FileRecord, SourceRecord
from corpora.store.scanned import Scanned, ScanWriter

MAX_UNREADABLE_SHARE = 0.01
# The keys of a source that its scan depends on; its rules and files are added to these.
_SCAN_KEYS = {"name", "section", "license", "where", "group", "text", "id", "url", "encoding"}


@dataclass(frozen=True)
class _Job:
    source: int
    survey: Task
    pieces: list[tuple[InputFile, Piece]]
    task: Task


@dataclass
class Scan:
    """What the scan found."""

    catalog: Catalog
    schema: pa.Schema
    """The columns of every document shard."""
    changes: Counter[str] = field(default_factory=Counter)


class Inputs:
    """The surveyed sources, and the scan tasks that they call for."""

    def __init__(
        self,
        workshop: Workshop,
        recipe: Recipe,
        inventories: Sequence[Inventory],
        language_model: Path | None,
    ) -> None:
        self._workshop, self._recipe = workshop, recipe
        self.models = {"language": checksum(language_model)} if language_model else {}
        self.records = {
            source.name: SourceRecord(documents=0, files={}, skipped=found.skipped, empty=[])
            for source, found in zip(recipe.sources, inventories, strict=True)
        }
        runs = [(n, files) for n, found in enumerate(inventories) for files in bundles(found.files)]
        surveys = [self._survey_task(files) for _, files in runs]
        steps = [self._cleaning(source, language_model) for source in recipe.sources]
        self._jobs: list[_Job] = []
        for (number, files), task, results in zip(
            runs, surveys, workshop.run(surveys), strict=True
        ):
            self._plan(number, files, task, results, steps[number])

    def _survey_task(self, files: list[InputFile]) -> Task:
        key = [(file.path, file.stamp, file.format, file.encoding) for file in files]
        weight = sum(file.size for file in files)
        return self._workshop.task("survey", key, partial(survey, files), weight)

    def _cleaning(self, source: Source, model: Path | None) -> list[PipelineStep]:
        language, rules = self._recipe.language, self._recipe.rules(source)
        return [
            Repair(),
            LanguageFilter(language.code, model, language.min_score, rules),
            Mask(language.code, self._recipe.mask),
            QualityFilter(rules),
        ]

    def _plan(
        self,
        number: int,
        files: list[InputFile],
        surveyed: Task,
        results: list[dict[str, Any]],
        steps: list[PipelineStep],
    ) -> None:
        recipe, source = self._recipe, self._recipe.sources[number]
        record = self.records[source.name]
        pieces = []
        for file, result in zip(files, results, strict=True):
            record.files[file.name] = FileRecord(bytes=file.size, sha256=result["sha256"])
            pieces += [(file, Piece(**piece)) for piece in result["pieces"]]
            if not result["pieces"]:
                record.empty.append(file.name)
        settings = (
            source.model_dump(include=_SCAN_KEYS),
            recipe.rules(source),
            (recipe.language.code, recipe.language.min_score, self.models, sorted(recipe.mask)),
        )
        for run in [[piece] for piece in pieces] if len(files) == 1 else filter(None, [pieces]):
            content = [(f.name, f.format, record.files[f.name], p.first_row) for f, p in run]
            work = partial(_scan, source, run, surveyed.folder / SCRATCH, steps)
            weight = sum(piece.weight for _, piece in run)
            task = self._workshop.task("scan", (settings, content), work, weight)
            self._jobs.append(_Job(number, surveyed, run, task))

    def scan(self) -> Scan:
        """Run the scan. Raises `InputError` if a source is misnamed or mostly unreadable."""
        self._restore_scratch()
        summaries = self._workshop.run([job.task for job in self._jobs])
        self.clear_scratch()
        by_source, types, changes = defaultdict(list), defaultdict(set), Counter[str]()
        parts = []
        for job, summary in zip(self._jobs, summaries, strict=True):
            by_source[job.source].append(summary)
            parts.append((Scanned(job.task.folder), job.source, summary["sections"]))
            changes += summary["changes"]
            for name, observed in summary["types"].items():
                types[name].update(observed)
        for number, source in enumerate(self._recipe.sources):
            self.records[source.name].documents = _check(source, by_source[number])
        if not any(record.documents for record in self.records.values()):
            raise InputError("The sources' files hold no documents. Correct their paths.")
        fields = [pa.field(name, common_type(types[name])) for name in sorted(types)]
        return Scan(Catalog(parts, self._recipe.design), pa.schema([*DOCUMENT, *fields]), changes)

    def clear_scratch(self) -> None:
        """Delete the unpacked parts, which are large and were never masked."""
        for folder in {job.survey.folder for job in self._jobs}:
            shutil.rmtree(folder / SCRATCH, ignore_errors=True)

    def _restore_scratch(self) -> None:
        """Survey again the packed files whose unpacked parts are needed and gone."""
        stale = {
            job.survey.folder: job.survey
            for job in self._jobs
            if any(piece.part for _, piece in job.pieces)
            and not job.survey.has_scratch()
            and not job.task.is_done()
        }
        for task in stale.values():
            task.discard()
        self._workshop.run(list(stale.values()))


def _scan(
    source: Source,
    pieces: list[tuple[InputFile, Piece]],
    scratch: Path,
    cleaning: list[PipelineStep],
    folder: Path,
) -> dict[str, Any]:
    reader, writer = SourceReader(source, pieces, scratch), ScanWriter(folder)
    data = None
    for step in (reader, *cleaning, writer):
        data = step(data)
    for file, _ in pieces:
        if file.filesystem is None and stamp(file.path) != file.stamp:
            raise InputError(f"{file.path} changed during the build. Run the command again.")
    return writer.summary | {"fields": list(reader.fields_seen), "rows": reader.rows}


def _check(source: Source, summaries: list[dict[str, Any]]) -> int:
    """Returns how many documents the source has."""
    rows = sum(summary["rows"] for summary in summaries)
    unreadable = sum(summary["unreadable"] for summary in summaries)
    fields = dict.fromkeys(name for summary in summaries for name in summary["fields"])
    for name in named_fields(source) if fields else ():
        if name not in fields:
            raise missing_field(source, name, source.path, fields)
    if unreadable > max(FEW_UNREADABLE, MAX_UNREADABLE_SHARE * rows) or 0 < rows == unreadable:
        examples = [line for summary in summaries for line in summary["examples"]][:3]
        raise InputError(
            f"Source '{source.name}': {unreadable:,} of {rows:,} documents are unreadable, too "
            "many to leave out. Mend or remove them. For example:\n  " + "\n  ".join(examples)
        )
    return int(rows)
