"""A build from start to end: scan, deduplicate, hold out, count, select, write, audit, publish."""

import json
import os
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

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
from corpora.engine.fingerprint import code_fingerprint, fingerprint, library_versions
from corpora.engine.workshop import Workshop
from corpora.errors import CorporaError, InputError, QuotaError, listing, without_secrets
from corpora.progress import Progress
from corpora.recipe.designs import section_key
from corpora.recipe.model import Recipe, as_recipe
from corpora.report.pages import write_pages
from corpora.sample.fates import DECISION, UNDECIDED, VERDICTS, Fate
from corpora.sample.heldout import choose_heldout
from corpora.sample.selection import select
from corpora.sections.examples import require_labelled_text
from corpora.store.catalog import Catalog
from corpora.store.corpus import Corpus
from corpora.store.folder import CorpusFolder
from corpora.store.manifest import MANIFEST, Loss, Manifest, TokenizerRecord
from corpora.tokens.count import count_tokens
from corpora.tokens.tokenizer import SavedTokenizer, load_tokenizer, train_tokenizer


@dataclass(frozen=True)
class Built:
    """A finished corpus."""

    path: Path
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
    progress: Progress | None = None,
    stages: Path | None = None,
) -> Built:
    """Build a recipe's corpus in the folder `out`, or resume it, or bring it up to date.

    `workers` defaults to the number of cores. `stages` is a working folder in place of `.work`,
    which builds that run one after another can share.

    Raises `InputError` for a wrong recipe or input, `QuotaError` if the design cannot be met, and
    `CorporaError` if the work fails. An earlier corpus in `out` is then left as it was.
    """
    recipe = as_recipe(recipe)
    if "://" in str(out):
        raise InputError(f"{out}: a corpus is written to a local folder. Give --out a path.")
    if workers is not None and workers < 1:
        raise InputError("workers must be 1 or more.")
    path = Path(out).absolute()
    inventories = find_inputs(recipe, path)
    if recipe.learns_sections:
        require_labelled_text(recipe)
    try:
        with (
            CorpusFolder.claim(path) as folder,
            Workshop(stages or folder.work, workers, progress) as workshop,
        ):
            tokenizer = given_tokenizer(workshop, recipe)
            cleaning = Cleaning(workshop, recipe)
            inputs = Inputs(workshop, recipe, inventories)
            given = tokenizer and (checksum(tokenizer.path), tokenizer.eos)
            key = fingerprint(code_fingerprint(), recipe, inputs.records, cleaning.models, given)
            if manifest := folder.current(key):
                inputs.clear_scratch()
                return Built(path, manifest, up_to_date=True)
            target = folder.staging()
            manifest, checks = assemble(workshop, inputs, cleaning, tokenizer, key, target)
            write_pages(Corpus(target, labels_in=path), checks)
            folder.publish()
            workshop.prune()
            return Built(path, manifest, up_to_date=False)
    except OSError as error:
        raise CorporaError(
            f"{error.filename or path}: {error.strerror or error}. Check the folder's free space "
            "and permissions, then run the same command again; finished work is kept."
        ) from None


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
    decisions = np.zeros(len(catalog.rows), DECISION)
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
    counted = count_tokens(workshop, catalog, unique, tokenizer)
    for (_, span), tokens in zip(catalog.spans(), counted, strict=True):
        decisions["tokens"][span] = tokens.lengths()
    try:
        select(recipe.selection(), catalog, decisions)
    except QuotaError as error:
        error.args = (f"{error}{_what_was_lost(catalog, decisions)}",)
        raise

    files, counts = write_corpus(workshop, scan, decisions, counted, tokenizer, target)
    used = decisions["repeats"] > 0
    content = [catalog.rows[name][used] for name in ("id", "text", "section")]
    content += [decisions[name][used] for name in ("fate", "repeats")]
    spellings = {section_key(section): section for section in catalog.sections}
    manifest = Manifest(
        name=recipe.name,
        fingerprint=fingerprint(content, catalog.sections, files["tokenizer.json"]),
        build_key=key,
        recipe=json.loads(recipe.model_dump_json(), object_hook=_without_secrets),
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
    lost, survivors, equal = find_duplicates(workshop, catalog, eligible, ranks, banding)
    texts, sections = catalog.rows["text"], catalog.rows["section"]
    decisions["fate"][lost] = np.where(texts[lost] == texts[survivors], Fate.EXACT, Fate.NEAR)
    decisions["survivor"][lost], decisions["equal_values"][lost] = survivors, equal

    moved = sections[lost] != sections[survivors]
    pairs = np.stack([sections[lost[moved]], sections[survivors[moved]]], axis=1)
    pairs, which, documents = np.unique(pairs, axis=0, return_inverse=True, return_counts=True)
    sizes = np.bincount(which, catalog.rows["bytes"][lost[moved]])
    names = catalog.sections
    return [
        Loss(section=names[own], survivor_section=names[other], documents=n, bytes=int(size))
        for (own, other), n, size in zip(pairs.tolist(), documents.tolist(), sizes, strict=True)
    ]


def _what_was_lost(catalog: Catalog, decisions: Array) -> str:
    """No ledger is written when quotas fail, so the message says where the documents went."""
    reasons = Counter[str]()
    for scan in catalog.scans:
        for entry in scan.dropped()["reason"].value_counts().to_pylist():
            reasons[entry["values"]] += entry["counts"]
    for fate, number in enumerate(np.bincount(decisions["fate"]).tolist()):
        outcome, reason = VERDICTS[Fate(fate)]
        if number and fate != UNDECIDED:
            reasons[reason if reason and outcome != "duplicate" else outcome] += number
    text = ""
    if reasons:
        text = "\nDocuments set aside: " + listing(f"{n:,} {r}" for r, n in reasons.most_common())
    if catalog.strange_sections:
        text += f"\nSections that the design lacks: {listing(catalog.strange_sections)}"
    return text + "\nThe scan is kept, so the next try is quick."


def _without_secrets(block: dict[str, object]) -> dict[str, object]:
    return {key: without_secrets(v) if isinstance(v, str) else v for key, v in block.items()}
