"""Quotas: whole documents are taken in a seeded order until each section has its share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from corpora.compiled import Array, compiled
from corpora.errors import QuotaError

# `size: max` may give up this much, in small steps, to bring the shares within tolerance.
_MAX_SHRINK, _SHRINK_STEPS = 0.05, 50


@dataclass(frozen=True)
class Supply:
    """What one section has to offer, in sampling order."""

    section: str
    share: float
    """In percent."""
    repeat: int
    tokens: Array
    priorities: Array

    @property
    def total(self) -> int:
        """The most tokens that it can give."""
        return int(self.tokens.sum()) * self.repeat


class SharesMissed(QuotaError):
    """Whole documents cannot bring a section near enough to its share."""

    def __init__(self, message: str, section: int = 0, misfits: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.section, self.misfits = section, misfits


def feasible_size(supplies: Sequence[Supply]) -> int:
    """The largest corpus in which no section runs short."""
    return min(math.floor(s.total * 100 / s.share + 1e-6) for s in supplies if s.share)


def fill_quotas(
    supplies: Sequence[Supply], size: int | Literal["max"], tolerance: float
) -> list[Array]:
    """How often each document of each supply is used. Raises `QuotaError`."""
    feasible = feasible_size(supplies)
    if not feasible or (size != "max" and any(s.total < _quota(s, size) for s in supplies)):
        error = QuotaError(_shortfall(supplies, 0 if size == "max" else size, feasible))
        error.feasible = feasible
        raise error
    shrunk = (int(feasible * (1 - _MAX_SHRINK * n / _SHRINK_STEPS)) for n in range(_SHRINK_STEPS))
    sizes = list(shrunk) if size == "max" else [size]
    for tried in sizes:
        for swap in (False, True):
            repeats = [_fill(supply, _quota(supply, tried), swap) for supply in supplies]
            if _within(supplies, repeats, tolerance):
                return repeats
    raise _missed(supplies, sizes[0], tolerance)


def _quota(supply: Supply, size: int) -> int:
    return math.floor(size * supply.share / 100 + 1e-6)


def _fill(supply: Supply, quota: int, swap: bool) -> Array:
    """No document is used again until all have been used, so repeats differ by one at most."""
    passes, rest = divmod(quota, max(int(supply.tokens.sum()), 1))
    taken, gap = take_what_fits(supply.tokens, rest)
    if swap and gap and not taken.all():
        _swap_to_close(supply, taken, gap)
    return np.asarray(taken + np.uint8(passes))


@compiled
def take_what_fits(tokens: Array, room: int) -> tuple[Array, int]:
    """Take each document in turn unless it would overflow. Also returns the room left."""
    taken = np.zeros(len(tokens), np.bool_)
    for index, size in enumerate(tokens):
        if 0 < size <= room:
            taken[index], room = True, room - size
    return taken, room


def _swap_to_close(supply: Supply, taken: Array, gap: int) -> None:
    """Trade taken documents for slightly longer ones, never for one of another priority."""
    tokens = supply.tokens
    tier = supply.priorities == supply.priorities[~taken].max()
    while gap:
        inside, outside = np.flatnonzero(taken & tier), np.flatnonzero(~taken & tier)
        if not len(inside) or not len(outside):
            return
        outside = outside[np.argsort(tokens[outside], kind="stable")]
        places = np.searchsorted(tokens[outside], tokens[inside] + gap, side="right") - 1
        gains = np.where(places >= 0, tokens[outside[places]] - tokens[inside], 0)
        if gains[best := gains.argmax()] <= 0:
            return
        taken[inside[best]], taken[outside[places[best]]] = False, True
        gap -= int(gains[best])


def _deviations(supplies: Sequence[Supply], repeats: Sequence[Array]) -> Array:
    used = np.array([s.tokens @ r.astype(np.int64) for s, r in zip(supplies, repeats, strict=True)])
    return np.asarray(100 * used / max(used.sum(), 1) - [supply.share for supply in supplies])


def _within(supplies: Sequence[Supply], repeats: Sequence[Array], tolerance: float) -> bool:
    near = bool(np.abs(_deviations(supplies, repeats)).max() <= tolerance)
    return near and any(counts.any() for counts in repeats)


def _missed(supplies: Sequence[Supply], size: int, tolerance: float) -> SharesMissed:
    repeats = [_fill(supply, _quota(supply, size), swap=True) for supply in supplies]
    deviations = _deviations(supplies, repeats)
    worst = int(deviations.argmin())
    supply, counts = supplies[worst], repeats[worst]
    left_out = np.flatnonzero(counts == counts.min())
    return SharesMissed(
        f"The shares cannot come within {tolerance:g} points of the design at {size:,} tokens: "
        f"{supply.section} would have {supply.share + deviations[worst]:.2f}% in place of "
        f"{supply.share:g}%, because documents are never cut and none of those left fits its quota "
        f"of {_quota(supply, size):,} tokens. Raise `size` or `tolerance`, split long documents "
        "into chapters, or add shorter ones.",
        worst,
        left_out[np.argsort(supply.tokens[left_out], kind="stable")[:3]].tolist(),
    )


def _shortfall(supplies: Sequence[Supply], size: int, feasible: int) -> str:
    lines = [
        "There is too little text for this design" + (f" at {size:,} tokens." if size else ".")
    ]
    repeats = {}
    for supply in supplies:
        quota = _quota(supply, size)
        if supply.share and not supply.total:
            missing = f" ({quota:,} tokens missing)" if size else ""
            lines.append(f"  {supply.section}: no document is left for it{missing}")
        elif supply.total < quota:
            lines.append(
                f"  {supply.section}: needs {quota:,} tokens and has {supply.total:,}; "
                f"{quota - supply.total:,} missing"
            )
            repeats[supply.section] = math.ceil(quota * supply.repeat / supply.total)
    if not feasible:
        return "\n".join([*lines, "Add sources for these sections, or change the design."])
    factors = ", ".join(f"{section}: {factor}" for section, factor in repeats.items())
    remedy = f"use short sections again with `repeat: {{{factors}}}`, or add more sources."
    return "\n".join([*lines, f"{feasible:,} tokens are feasible. Set `size: max`, {remedy}"])
