"""What is decided about each document of the catalog."""

from enum import IntEnum

import numpy as np

from corpora.columns import Outcome


class Fate(IntEnum):
    """Each value is one pair of outcome and reason in the ledger."""

    QUOTA_FULL = 0
    SOURCE_CAP = 1
    SELECTED = 2
    HELDOUT = 3
    EXACT = 4
    NEAR = 5
    UNKNOWN_SECTION = 6
    HELDOUT_OVERLAP = 7
    NOT_IN_ARM = 8
    DOMAIN_CAP = 9
    AUTHOR_CAP = 10


# Every document starts as surplus, and stays so unless a later decision claims it.
UNDECIDED = Fate.QUOTA_FULL
DUPLICATE = (Fate.EXACT, Fate.NEAR)
VERDICTS: dict[Fate, tuple[Outcome, str | None]] = {
    Fate.QUOTA_FULL: ("surplus", "quota_full"),
    Fate.SOURCE_CAP: ("surplus", "source_cap"),
    Fate.SELECTED: ("selected", None),
    Fate.HELDOUT: ("heldout", None),
    Fate.EXACT: ("duplicate", "exact"),
    Fate.NEAR: ("duplicate", "near"),
    Fate.UNKNOWN_SECTION: ("rejected", "unknown_section"),
    Fate.HELDOUT_OVERLAP: ("rejected", "heldout_overlap"),
    Fate.NOT_IN_ARM: ("surplus", "not_in_arm"),
    Fate.DOMAIN_CAP: ("surplus", "domain_cap"),
    Fate.AUTHOR_CAP: ("surplus", "author_cap"),
}
DECISION = np.dtype(
    [
        ("fate", np.uint8),
        ("repeats", np.uint8),
        ("equal_values", np.uint8),
        ("tokens", np.int32),
        ("survivor", np.uint32),
    ]
)
NOT_COUNTED = -1
