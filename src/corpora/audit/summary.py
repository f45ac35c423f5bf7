"""What became of a corpus's documents, section by section."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from corpora.errors import listing
from corpora.recipe.designs import section_key
from corpora.store.manifest import Manifest

NO_SECTION = "(none)"
WITHDRAWN = "It holds text that has been withdrawn since. Build it again."
_FEW_PASSED = 0.2
_REMEDIES = {
    "language": "Check `language`.",
    "low_confidence": "Give the source a `section`, or lower `classifier.min_confidence`.",
    "no_section": "Give its `section` an `otherwise`.",
    "unknown_section": "Give it a `section` of the design.",
}


@dataclass
class SectionSummary:
    """Documents by outcome, and the selected ones' tokens."""

    section: str
    target: float | None = None
    """The design's share, in percent."""
    share: float = 0
    tokens: int = 0
    """Tokens times repeats."""
    unique_tokens: int = 0
    read: int = 0
    outcomes: dict[str, int] = field(default_factory=dict)


@dataclass
class Summary:
    """A corpus at a glance."""

    name: str
    fingerprint: str
    documents: int
    tokens: int
    unique_tokens: int
    sections: list[SectionSummary]
    rejections: dict[str, int]
    notes: list[str]
    """Things that a user should know, such as unreadable rows and skipped files."""


def summarise(
    manifest: Manifest, recounted: Mapping[str, tuple[int, int]] | None = None
) -> Summary:
    """From the manifest's counts; `recounted` gives each section's tokens from the data itself."""
    sections = {name: SectionSummary(name, share) for name, share in manifest.design.items()}
    rejections = Counter[str]()
    for tally in sorted(manifest.counts, key=lambda tally: (tally.section is None, tally.section)):
        known = tally.section in sections or not manifest.design
        name = tally.section if tally.section and known else NO_SECTION
        row = sections.setdefault(name, SectionSummary(name))
        row.read += tally.documents
        row.outcomes[tally.outcome] = row.outcomes.get(tally.outcome, 0) + tally.documents
        if tally.outcome == "selected":
            row.tokens += tally.used_tokens
            row.unique_tokens += tally.tokens
        elif tally.outcome == "rejected":
            rejections[tally.reason or ""] += tally.documents
    rows = list(sections.values())
    for row in rows if recounted is not None else ():
        row.tokens, row.unique_tokens = (recounted or {}).get(row.section, (0, 0))
    total = sum(row.tokens for row in rows)
    for row in rows:
        row.share = 100 * row.tokens / (total or 1)
    return Summary(
        manifest.name,
        manifest.fingerprint,
        sum(row.outcomes.get("selected", 0) for row in rows),
        total,
        sum(row.unique_tokens for row in rows),
        rows,
        dict(rejections.most_common()),
        _notes(manifest, rows),
    )


def lost_sources(manifest: Manifest) -> list[str]:
    """A sentence for each source of which the filters leave little or nothing."""
    notes = []
    for name in manifest.sources:
        own = [t for t in manifest.counts if t.source == name and t.reason != "where"]
        reasons, sizes = Counter[str](), Counter[str]()
        for tally in (tally for tally in own if tally.outcome == "rejected"):
            reasons[tally.reason or ""] += tally.documents
            sizes[tally.reason or ""] += tally.bytes
        if sizes.total() > (1 - _FEW_PASSED) * sum(tally.bytes for tally in own):
            count = reasons[reason := sizes.most_common(1)[0][0]]
            is_rule = reason.startswith(("min_", "max_"))
            remedy = _REMEDIES.get(reason, "Check its `kind` and `filters`." * is_rule)
            read = sum(tally.documents for tally in own)
            notes.append(
                f"{name}: {reasons.total():,} of {read:,} documents were rejected, {count:,} as "
                f"{reason}. {remedy}".strip()
            )
    return notes


def _notes(manifest: Manifest, rows: list[SectionSummary]) -> list[str]:
    notes = lost_sources(manifest)
    for name, source in manifest.sources.items():
        own = [tally for tally in manifest.counts if tally.source == name]
        unreadable = Counter[str | None]()
        for tally in (tally for tally in own if tally.outcome == "unreadable"):
            unreadable[tally.reason] += tally.documents
        if unreadable:
            causes = listing(f"{reason} {n:,}" for reason, n in unreadable.most_common())
            notes.append(
                f"{name}: {unreadable.total():,} unreadable ({causes}); the ledger gives file, "
                "line and cause."
            )
        if source.unmatched:
            notes.append(f"{name}: in its table, but not found: {listing(source.unmatched, 5)}")
        if source.skipped:
            count, names = len(source.skipped), listing(source.skipped, 5)
            notes.append(f"{name}: {count:,} skipped, in no known format: {names}")
        if source.empty:
            notes.append(f"{name}: empty files: {listing(source.empty, 5)}")
    if manifest.recipe.get("blocked_domains") and not manifest.changes.get("with_url"):
        notes.append("blocked_domains had no effect: no document has a URL. Set a source's `url`.")
    strange = {t.section or "" for t in manifest.counts if t.reason == "unknown_section"}
    if strange:
        notes.append(f"Rejected, in sections that the design lacks: {listing(sorted(strange), 5)}")
    met = {section_key(row.section) for row in rows}
    if idle := [s for s in manifest.recipe["filters"]["sections"] if section_key(s) not in met]:
        notes.append(
            f"filters.sections had no effect for {listing(idle)}: no such section was read."
        )
    if manifest.losses:
        losses = (f"{x.section} to {x.survivor_section} {x.documents:,}" for x in manifest.losses)
        notes.append(f"Duplicates lost from one section to another: {listing(losses)}")
    without = [row.section for row in rows if row.tokens and not row.outcomes.get("heldout")]
    if without and manifest.recipe["heldout"] != "0%":
        notes.append(
            f"Nothing is held out of {listing(without)}: each document or group is too large for "
            "`heldout`, or overlaps too much other text."
        )
    size, total = manifest.recipe["size"], sum(row.tokens for row in rows)
    if size != "max" and total < 0.99 * size:
        notes.append(f"Whole documents fill only {total:,} of the {size:,} tokens asked for.")
    return notes
