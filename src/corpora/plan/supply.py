"""From the ledger of a sample to each section's supply, with intervals."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from corpora.recipe.designs import section_key
from corpora.recipe.model import Recipe

_DRAWS, _BLOCKS = 1000, 8
# Allowances, as standard deviations, for what resampling cannot see.
_START_OF_FILE, _TRAINED_TOKENIZER, _ONE_FILE = 0.1, 0.02, 0.15
_MAX_UNSEEN_DUPLICATES = 0.5


@dataclass(frozen=True)
class Interval:
    estimate: int
    low: int
    high: int
    """About 95%."""

    @classmethod
    def of(cls, values: np.ndarray) -> "Interval":
        """The first value is the estimate, and the others are draws."""
        low, high = np.percentile(values[1:], (2.5, 97.5))
        return cls(
            *(round(float(x)) for x in (values[0], min(low, values[0]), max(high, values[0])))
        )


@dataclass(frozen=True)
class Supply:
    section: str
    share: float | None
    tokens: Interval
    """After filters, duplicates, source caps and the held-out set, and before repeats."""
    needed: int | None
    """For the recipe's `size`, or for the largest corpus."""


def estimate(
    recipe: Recipe, ledger: pl.DataFrame, is_whole: bool
) -> tuple[list[Supply], Interval, str | None, list[str]]:
    """The supplies, the feasible size, the section that limits it, and notes."""
    chosen, kept = recipe.selection(), ledger.filter(outcome="selected")
    sections = list(chosen.design) or sorted(kept["section"].unique())
    generator, draws = np.random.default_rng(0), np.zeros((1 + _DRAWS, len(sections)))
    in_arm = recipe.arm and recipe.arm.sources
    for source in (s for s in recipe.sources if not in_arm or s.name in in_arm):
        if len(rows := ledger.filter(source=source.name)):
            own = _source_draws(rows, sections, generator, is_whole)
            draws += own * np.minimum(
                1, (source.cap or np.inf) / own.sum(axis=1, keepdims=True).clip(1)
            )
    draws *= 1 - recipe.heldout_share
    if recipe.tokenizer.train and not is_whole:
        draws[1:] *= generator.normal(1, _TRAINED_TOKENIZER, (_DRAWS, 1))
    shares = np.array([chosen.design.get(name, 0) for name in sections]) / 100
    sizes, limit = draws.sum(axis=1), None
    if chosen.design:
        repeats = [chosen.repeat_limit(name) for name in sections]
        allowed = np.where(shares > 0, draws * repeats / shares.clip(1e-12), np.inf)
        sizes, limit = allowed.min(axis=1), sections[allowed[0].argmin()]
    feasible = Interval.of(sizes)
    size = feasible.estimate if recipe.size == "max" else recipe.size
    supplies = [
        Supply(
            name, chosen.design.get(name), Interval.of(draws[:, n]), round(size * shares[n]) or None
        )
        for n, name in enumerate(sections)
    ]
    return supplies, feasible, limit, _notes(recipe, ledger, feasible, is_whole)


def _source_draws(
    rows: pl.DataFrame, sections: list[str], generator: np.random.Generator, is_whole: bool
) -> np.ndarray:
    """Runs of neighbouring documents are weighted at random; the source's size stays as it is."""
    block = pl.int_range(pl.len()).over("source_file") * _BLOCKS // pl.len().over("source_file")
    is_kept, scale = pl.col("outcome") == "selected", pl.col("scale")
    keys = [section_key(name) for name in sections]
    key = pl.col("section").replace_strict(
        {n: section_key(n) for n in rows["section"].drop_nulls().unique()},
        default=None,
        return_dtype=pl.String,
    )
    tokens = (
        (pl.col("tokens") * scale).filter(is_kept & (key == k)).sum().alias(f"in {k}") for k in keys
    )
    blocks = rows.group_by("source_file", block.alias("block"), maintain_order=True).agg(
        scale.first(),
        pl.col("from_start", "for_others").first(),
        (pl.col("bytes") * scale).sum(),
        *tokens,
    )
    supply, sizes = blocks[:, 6:].to_numpy().astype(float), blocks["bytes"].to_numpy()
    if is_whole:
        return np.tile(supply.sum(axis=0), (1 + _DRAWS, 1))
    weights = generator.exponential(size=(1 + _DRAWS, len(blocks)))
    weights[0] = weights[:, blocks["scale"].to_numpy() <= 1] = 1
    weights *= (sizes.sum() / (weights @ sizes).clip(1))[:, None]
    # How much text a file's bytes hold is known only from the part that was read.
    files = blocks["source_file"].rank("dense").to_numpy() - 1
    # Nor does resampling see how files differ, if one stands for all that were not read.
    alone = blocks["for_others"] & (blocks.filter("for_others")["source_file"].n_unique() == 1)
    alone |= (blocks["scale"] > 1) & (len(blocks) == 1)
    doubt = np.hypot(_START_OF_FILE * blocks["from_start"].to_numpy(), _ONE_FILE * alone.to_numpy())
    weights[1:] *= 1 + doubt * generator.normal(size=(_DRAWS, files.max() + 1))[:, files]
    # Both of two copies are seldom in a sample, so there may be far more than it shows.
    lost = (
        rows.filter(outcome="duplicate")
        .select((pl.col("bytes") * scale * (scale - 1)).sum())
        .item()
    )
    unseen = min(lost / max(sizes.sum(), 1), _MAX_UNSEEN_DUPLICATES)
    weights[1:] *= 1 - unseen * generator.random((_DRAWS, 1))
    return np.asarray((weights @ supply).clip(0))


def _notes(recipe: Recipe, ledger: pl.DataFrame, feasible: Interval, is_whole: bool) -> list[str]:
    notes = []
    if recipe.size != "max" and recipe.size > feasible.low:
        verdict = "is more than" if recipe.size > feasible.high else "may be more than"
        notes.append(f"`size` {verdict} the sources can give. Add text, or use `repeat`.")
    if any(cap for _, cap in recipe.max_share):
        notes.append("`max_share` is not counted, and can only lower these figures.")
    if is_whole:
        return [
            *notes,
            "All of it was read. Whole documents may make the corpus a few percent smaller.",
        ]
    if ledger["from_start"].any():
        notes.append(
            "Compressed files and archives are sampled at their starts, which widens the intervals."
        )
    if recipe.tokenizer.train:
        notes.append(
            "The tokenizer was trained on the sample, so its counts may be off by a few percent."
        )
    notes.append(
        "A sample shows few of the duplicates. If the sources overlap, or hold much text twice, "
        "the supply is lower than this."
    )
    return notes
