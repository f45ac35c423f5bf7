"""A build from start to end: scan, deduplicate, hold out, count, select, write, audit, publish."""

import json
import os
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from corpora.audit.checks import Check, check_corpus
from corpora.audit.summary import Summary, summarise
from corpora.build.cleaning import Cleaning
from corpora.build.inputs import Inputs, find_inputs
from corpora.build.scan import scan_sources
from corpora.build.write import write_corpus
from corpora.compiled import Array
from corpora.dedup.bands import Banding
from corpora.dedup.survivors import find_duplicates
from corpora.disk import checksum, write_whole
from corpora.engine.executor import Executor, ExecutorName
from corpora.engine.fingerprint import code_fingerprint, digest, fingerprint, library_versions
from corpora.engine.local import LocalExecutor
from corpora.engine.workshop import Workshop
from corpora.errors import (
    CorporaError,
    InputError,
    QuotaError,
    listing,
    secrets_in,
    without_secrets,
)
from corpora.garbage import seldom_collected
from corpora.progress import Progress
from corpora.read.inventory import Inventory
from corpora.recipe.designs import section_key
from corpora.recipe.model import Recipe, as_recipe
from corpora.remote import is_remote
from corpora.report.pages import write_pages
from corpora.sample.fates import DECISION, UNDECIDED, VERDICTS, Fate
from corpora.sample.heldout import choose_heldout
from corpora.sample.selection import select
from corpora.sections.examples import require_labelled_text
from corpora.store.bucket import Bucket
from corpora.store.catalog import Catalog
from corpora.store.corpus import Corpus
from corpora.store.folder import CorpusFolder, local_home
from corpora.store.manifest import MANIFEST, PENDING, Loss, Manifest, TokenizerRecord
from corpora.tokens.count import TokenCounter
from corpora.tokens.tokenizer import SavedTokenizer, load_tokenizer, train_tokenizer


@dataclass(frozen=True)
class Built:
    """A finished corpus."""

    path: Path
    """Its folder; for a corpus in object storage, the local copy."""
    manifest: Manifest
    up_to_date: bool
    """Whether it was already there, so that nothing was built."""

    @property
    def summary(self) -> Summary:
        """What became of the documents, by section."""
        return summarise(self.manifest)


def build_corpus(
    recipe: Recipe | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    workers: int | None = None,
    executor: ExecutorName = "local",
    work: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    stages: Path | None = None,
) -> Built:
    """Build a recipe's corpus in `out`, or resume it, or bring it up to date.

    `workers` is the number of processes or of cluster jobs; by default all cores. If `out` is in
    object storage, the corpus is built in the folder `work` and then sent. `stages` is a working
    folder in place of `.work`, which builds that run one after another can share.

    Raises `InputError` for a wrong recipe or input, `QuotaError` if the design cannot be met, and
    `CorporaError` if the work fails. An earlier corpus in `out` is then left as it was.
    """
    recipe, path = as_recipe(recipe), local_home(out, work)
    if workers is not None and workers < 1:
        raise InputError("workers must be 1 or more.")
    inventories = find_inputs(recipe, str(out) if is_remote(out) else path)
    if recipe.learns_sections:
        require_labelled_text(recipe)
    if bucket := Bucket(str(out)) if is_remote(out) else None:
        bucket.claim()
    try:
        with CorpusFolder.claim(path) as folder:
            runner = _executor(executor, recipe, stages or folder.work, workers)
            with Workshop(stages or folder.work, runner, progress, folder.work) as workshop:
                manifest, is_new = _bring_up_to_date(workshop, recipe, inventories, folder)
                if bucket:
                    is_new = bucket.publish(path, manifest, progress or Progress())
    except CorporaError as error:
        if (path / PENDING).exists():
            error.args = (f"{error}\nUntil a build succeeds, {out} still holds withdrawn text.",)
        raise
    except OSError as error:
        raise CorporaError.of_disk(error, path) from None
    return Built(path, manifest, up_to_date=not is_new)


def _executor(name: ExecutorName, recipe: Recipe, work: Path, workers: int | None) -> Executor:
    secrets = secrets_in([source.path for source in recipe.sources])
    if name == "slurm":
        from corpora.engine.on_slurm import SlurmExecutor

        return SlurmExecutor(work, workers, secrets, recipe.slurm)
    if name == "ray":
        from corpora.engine.on_ray import RayExecutor

        return RayExecutor(work, workers, secrets, recipe.ray)
    if name != "local":
        raise InputError(f"There is no executor '{name}'. Choose local, slurm or ray.")
    return LocalExecutor(workers)


@seldom_collected()
def _bring_up_to_date(
    workshop: Workshop, recipe: Recipe, inventories: list[Inventory], folder: CorpusFolder
) -> tuple[Manifest, bool]:
    tokenizer, cleaning = given_tokenizer(workshop, recipe), Cleaning(workshop, recipe)
    inputs = Inputs(workshop, recipe, inventories)
    given = tokenizer and (checksum(tokenizer.path), tokenizer.eos)
    settings = recipe.model_dump(exclude={"slurm", "ray"})
    key = fingerprint(code_fingerprint(), settings, inputs.records, cleaning.models, given)
    if manifest := folder.current(key):
        inputs.clear_scratch()
        (folder.path / PENDING).unlink(missing_ok=True)
        return manifest, False
    target = folder.staging()
    manifest, checks = assemble(workshop, inputs, cleaning, tokenizer, key, target)
    write_pages(Corpus(target, labels_in=folder.path), checks)
    # First, so that no published corpus has withdrawn text left among its working files.
    workshop.prune()
    folder.publish()
    return manifest, True


def given_tokenizer(workshop: Workshop, recipe: Recipe) -> SavedTokenizer | None:
    name = recipe.tokenizer.name
    return load_tokenizer(workshop, recipe, name) if name else None


def assemble(
    workshop: Workshop,
    inputs: Inputs,
    cleaning: Cleaning,
    tokenizer: SavedTokenizer | None,
    key: str,
    target: Path,
) -> tuple[Manifest, list[Check]]:
    """Fill `target` with a corpus that has passed its checks."""
    recipe, scan = inputs.recipe, scan_sources(workshop, inputs, cleaning)
    catalog = scan.catalog
    decisions = np.zeros(len(catalog), DECISION)
    fates = decisions["fate"]
    fates[catalog.rows["section"] == len(catalog.sections)] = Fate.UNKNOWN_SECTION
    losses = _deduplicate(workshop, recipe, catalog, decisions)
    unique = fates == UNDECIDED
    heldout, overlapping = choose_heldout(
        workshop, catalog, unique, recipe.heldout_share, recipe.seed
    )
    fates[heldout], fates[overlapping] = Fate.HELDOUT, Fate.HELDOUT_OVERLAP
    decisions["repeats"][heldout] = 1

    if tokenizer is None:
        assert recipe.tokenizer.train
        usable = fates == UNDECIDED
        tokenizer = train_tokenizer(workshop, recipe, recipe.tokenizer.train, catalog, usable)
    counter = TokenCounter(workshop, catalog, tokenizer)
    try:
        select(recipe.selection(), catalog, decisions, counter)
    except QuotaError as error:
        error.args = (f"{error}{_what_was_lost(catalog, decisions)}",)
        raise

    files, counts = write_corpus(workshop, scan, decisions, counter.counted, tokenizer, target)
    used = decisions["repeats"] > 0
    # The widths are part of the fingerprint, by which a run knows its corpus.
    content = [digest(catalog.rows[name][used]) for name in ("id", "text")]
    content.append(digest(catalog.rows["section"][used].astype(np.uint32)))
    content += [digest(decisions[name][used]) for name in ("fate", "repeats")]
    spellings = {section_key(section): section for section in catalog.sections}
    manifest = Manifest(
        name=recipe.name,
        fingerprint=fingerprint(content, catalog.sections, files["tokenizer.json"]),
        build_key=key,
        recipe=json.loads(
            recipe.model_dump_json(exclude={"slurm", "ray"}), object_hook=_without_secrets
        ),
        rules={source.name: asdict(recipe.rules(source)) for source in recipe.sources},
        design={spellings.get(section_key(s), s): n for s, n in recipe.selection().design.items()},
        tolerance=recipe.tolerance,
        tokenizer=TokenizerRecord.model_validate(tokenizer, from_attributes=True),
        models=cleaning.models,
        libraries=library_versions(),
        sources=inputs.records,
        counts=counts,
        changes=dict(sorted(scan.changes.items())),
        losses=losses,
        files=files,
    )
    checks = check_corpus(target, manifest)
    if breaches := [b for check in checks for b in check.breaches]:
        raise CorporaError(f"The new corpus failed its audit and was not published: {breaches[0]}")
    write_whole(target / MANIFEST, manifest.model_dump_json(indent=1))
    return manifest, checks


def _deduplicate(
    workshop: Workshop, recipe: Recipe, catalog: Catalog, decisions: Array
) -> list[Loss]:
    """Mark the duplicates. Returns what each section lost to the others."""
    count = len(recipe.sources)
    ranks = np.array([n + count * (s.kind != "edited") for n, s in enumerate(recipe.sources)])
    banding = Banding.for_similarity(recipe.similarity)
    eligible = decisions["fate"] == UNDECIDED
    texts, sections, moves = (
        catalog.rows["text"],
        catalog.rows["section"],
        defaultdict[Any, Any](int),
    )
    for lost, survivors, equal in find_duplicates(workshop, catalog, eligible, ranks, banding):
        decisions["fate"][lost] = np.where(texts[lost] == texts[survivors], Fate.EXACT, Fate.NEAR)
        decisions["survivor"][lost], decisions["equal_values"][lost] = survivors, equal
        moved = sections[lost] != sections[survivors]
        pairs = np.stack([sections[lost[moved]], sections[survivors[moved]]], axis=1)
        pairs, which = np.unique(pairs, axis=0, return_inverse=True)
        sums = np.c_[np.bincount(which), np.bincount(which, catalog.rows["bytes"][lost[moved]])]
        for pair, own in zip(pairs.tolist(), sums.astype(np.int64), strict=True):
            moves[*pair] += own
    names = catalog.sections
    return [
        Loss(section=names[own], survivor_section=names[other], documents=int(n), bytes=int(size))
        for (own, other), (n, size) in sorted(moves.items())
    ]


def _what_was_lost(catalog: Catalog, decisions: Array) -> str:
    """No ledger is written when quotas fail, so the message says where the documents went."""
    reasons = Counter[str]()
    for scan in catalog.scans:
        for entry in scan.dropped()["reason"].value_counts().to_pylist():
            reasons[entry["values"]] += entry["counts"]
    for fate, number in enumerate(np.bincount(decisions["fate"]).tolist()):
        outcome, reason = VERDICTS[Fate(fate)]
        if number and fate not in (UNDECIDED, Fate.NOT_IN_ARM):
            reasons[reason if reason and outcome != "duplicate" else outcome] += number
    text = ""
    if reasons:
        text = "\nDocuments set aside: " + listing(f"{n:,} {r}" for r, n in reasons.most_common())
    if catalog.strange_sections:
        text += f"\nSections that the design lacks: {listing(catalog.strange_sections)}"
    return text + "\nThe scan is kept, so the next try is quick."


def _without_secrets(block: dict[str, object]) -> dict[str, object]:
    return {key: without_secrets(v) if isinstance(v, str) else v for key, v in block.items()}
