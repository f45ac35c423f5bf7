"""The surveyed sources, dealt into jobs: the runs of pieces that one task reads."""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from corpora.engine.task import SCRATCH, Task
from corpora.engine.workshop import Workshop
from corpora.read.files import InputFile
from corpora.read.inventory import Inventory, find_files
from corpora.read.pieces import Piece
from corpora.read.side_table import SideTable
from corpora.read.source import SourceReader, named_fields
from corpora.read.survey import bundles, survey, surveyed
from corpora.recipe.model import Recipe
from corpora.store.manifest import FileRecord, SourceRecord

_JOB_BYTES, _JOB_FILES = 2 << 20, 2000
_MAPPED_CONFIDENCE = 0.5
# The keys of a source that its reading depends on.
_READ_KEYS = {"name", "section", "license", "where", "group", "text", "id", "url", "encoding"}


def find_inputs(recipe: Recipe, out: Path | str | None = None) -> list[Inventory]:
    """Each source's files. Refuses a wrong path or `where` before any work."""
    for source in recipe.sources:
        named_fields(source)
    return [find_files(source, recipe, out) for source in recipe.sources]


@dataclass(frozen=True)
class Job:
    source: int
    reader: SourceReader
    key: Any
    """All that its documents depend on."""
    survey: Task

    @property
    def weight(self) -> int:
        return sum(piece.weight for _, piece in self.reader.pieces)

    @property
    def input(self) -> str:
        (file, piece), count = self.reader.pieces[0], len(self.reader.pieces)
        more = f" and {count - 1:,} more files" if count > 1 else f", from row {piece.first_row:,}"
        return file.place + more

    def parts(self) -> list[str]:
        """The files in its survey's scratch folder that it reads."""
        own = (p.part or (f.archive and Path(f.path).name) for f, p in self.reader.pieces)
        return [name for name in own if name]


class Inputs:
    def __init__(
        self,
        workshop: Workshop,
        recipe: Recipe,
        inventories: Sequence[Inventory],
        is_whole: bool = True,
    ) -> None:
        self._workshop, self.recipe = workshop, recipe
        self.is_whole = is_whole
        """False for a sample, which may lack a field that other files of the source have."""
        self.records = {
            source.name: SourceRecord(documents=0, files={}, skipped=found.skipped, empty=[])
            for source, found in zip(recipe.sources, inventories, strict=True)
        }
        tables = [
            SideTable(recipe.resolve(s.metadata), s.text) if s.metadata else None
            for s in recipe.sources
        ]
        runs = [(n, files) for n, found in enumerate(inventories) for files in bundles(found.files)]
        tasks = [self._survey_task(files) for _, files in runs]
        self.jobs: list[Job] = []
        for (number, files), task, results in zip(runs, tasks, workshop.run(tasks), strict=True):
            pieces = self._pieces(number, files, results, task.folder / SCRATCH)
            if table := tables[number]:
                folder = inventories[number].folder
                pieces = [
                    (replace(f, added_fields=table.fields(f.name, folder)), p) for f, p in pieces
                ]
            for run in _runs(pieces) if len(files) == 1 else filter(None, [pieces]):
                self.jobs.append(self._job(number, run, task))
        for record, table in zip(self.records.values(), tables, strict=True):
            record.unmatched = table.unused if table else []

    def _survey_task(self, files: list[InputFile]) -> Task:
        key = [(f.path, f.name, f.stamp, f.stated_format, f.encoding, f.text_field) for f in files]
        weight = sum(file.size for file in files)
        return self._workshop.task("survey", key, partial(survey, files), weight, files[0].path)

    def _pieces(
        self, source: int, files: list[InputFile], results: list[dict[str, Any]], scratch: Path
    ) -> list[tuple[InputFile, Piece]]:
        record, found = self.records[self.recipe.sources[source].name], []
        for file, result in zip(files, results, strict=True):
            record.files[file.name] = FileRecord(bytes=file.size, sha256=result["sha256"])
            record.skipped += result["skipped"]
            for member, pieces in surveyed(file, result, scratch):
                found += [(member, piece) for piece in pieces]
                record.empty += [] if pieces else [member.name]
        return found

    def _job(self, number: int, pieces: list[tuple[InputFile, Piece]], survey: Task) -> Job:
        source, least = self.recipe.sources[number], self.recipe.classifier.min_confidence
        least = _MAPPED_CONFIDENCE if least is None else least
        files = self.records[source.name].files
        content = [
            (f.name, f.format, files[(f.archive or f).name].sha256, f.added_fields, piece.first_row)
            for f, piece in pieces
        ]
        mapped = least if getattr(source.section, "map", None) else None
        settings = (source.model_dump(include=_READ_KEYS), source.default_section, mapped)
        reader = SourceReader(source, pieces, survey.folder / SCRATCH, least)
        return Job(number, reader, (settings, bool(source.metadata), content), survey)

    def run(self, jobs: Sequence[Job], tasks: Sequence[Task], last_use: bool = False) -> list[Any]:
        """Run a task for each job, after unpacking again the parts that they need and are gone.

        At their `last_use`, each job's parts are deleted as soon as it is done.
        """
        needed, job_of = defaultdict[Task, list[str]](list), {}
        for job, task in zip(jobs, tasks, strict=True):
            if (parts := job.parts()) and not task.is_done():
                needed[job.survey] += parts
                job_of[task.folder] = job
        incomplete = [survey for survey, parts in needed.items() if not survey.has(parts)]
        for task in incomplete:
            task.discard()
        self._workshop.run(incomplete)

        def free(task: Task) -> None:
            if last_use and (job := job_of.get(task.folder)):
                for name in job.parts():
                    (job.survey.folder / SCRATCH / name).unlink(missing_ok=True)

        return self._workshop.run(tasks, free)

    def clear_scratch(self) -> None:
        """Delete the unpacked parts, which are large and were never masked."""
        for scratch in self._workshop.folder.glob(f"*/*/{SCRATCH}"):
            shutil.rmtree(scratch)


def _runs(pieces: Iterable[tuple[InputFile, Piece]]) -> Iterator[list[tuple[InputFile, Piece]]]:
    """The pieces of one file are large enough alone; an archive's members may not be."""
    run, weight = [], 0
    for file, piece in pieces:
        run.append((file, piece))
        weight += piece.weight
        if weight >= _JOB_BYTES or len(run) >= _JOB_FILES or not file.archive:
            yield run
            run, weight = [], 0
    if run:
        yield run
