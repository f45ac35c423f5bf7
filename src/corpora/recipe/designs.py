"""Designs: the share of a corpus that each section must have."""

import math
import re
import unicodedata
from functools import cache
from pathlib import Path
from typing import Any

from corpora.errors import suggestion
from corpora.settings import read_yaml


def section_key(name: str) -> str:
    """The form in which section names are compared: 'Non-fiction' equals 'non_fiction'."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name.strip().casefold()))


@cache
def shipped_designs() -> dict[str, dict[str, float]]:
    """The percentages of each design that has a name."""
    designs = read_yaml(Path(__file__).with_name("designs.yaml"))
    return {name: _as_percentages(_weights(shares)) for name, shares in designs.items()}


def parse_design(design: Any) -> dict[str, float]:
    """The percentage of each section; none for `natural`."""
    if isinstance(design, str):
        known = {**shipped_designs(), "natural": {}}
        name = section_key(design).removesuffix("_xxi")
        if name not in known:
            raise ValueError(f"unknown design '{design}'. {suggestion(design, known)}")
        return dict(known[name])
    if not isinstance(design, dict):
        raise ValueError("expected a design's name, or shares such as {press: 60, fiction: 40}")
    weights = _weights(design)
    if len({section_key(name) for name in weights}) < len(weights):
        raise ValueError("two sections have the same name. Keep one.")
    total = sum(weights.values())
    # The slack lets thirds be written as 33.3.
    if not any(math.isclose(total, whole, rel_tol=0.0011) for whole in (100, 1)):
        raise ValueError(f"the shares add up to {total:g}. Make them add up to 100.")
    return _as_percentages(weights)


def _weights(shares: dict[Any, Any]) -> dict[str, float]:
    weights = {}
    for name, share in shares.items():
        if not re.fullmatch(r"(\d+\.?\d*|\.\d+)(e-?\d+)? ?%?", str(share)):
            raise ValueError(f"the share of '{name}' must be a number such as 38 or 7.5")
        weights[str(name)] = float(str(share).rstrip(" %"))
    return weights


def _as_percentages(weights: dict[str, float]) -> dict[str, float]:
    total = sum(weights.values())
    return {name: round(100 * weight / total, 10) for name, weight in weights.items()}
