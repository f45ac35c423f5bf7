"""The narrow table, without text, on which the coordinator takes every decision."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from corpora.compiled import Array
from corpora.engine.fingerprint import fingerprint
from corpora.errors import InputError, listing
from corpora.recipe.designs import section_key
from corpora.store.scanned import CATALOG_ROW, Scanned

MAX_SECTIONS = 1000


class _Columns(dict[str, Array]):
    """Only the narrow columns stay in memory. The others are read each time they are asked for."""

    def __init__(self, scans: Sequence[Scanned]) -> None:
        self._scans = scans

    def __missing__(self, name: str) -> Array:
        parts = (np.array(scan.catalog()[name]) for scan in self._scans)
        return np.concatenate([np.empty(0, CATALOG_ROW[name]), *parts])


class Catalog:
    """A row for each document that passed the filters, in the order of the scans."""

    def __init__(
        self, parts: Sequence[tuple[Scanned, int, list[str]]], design: Iterable[str]
    ) -> None:
        """Each part is a scan, the number of its source, and the section names that it met."""
        self.scans = [scan for scan, _, _ in parts]
        self.key = fingerprint([scan.folder.name for scan in self.scans])
        self._starts = np.cumsum([0, *(len(scan.catalog()) for scan in self.scans)]).tolist()
        met = sorted({name for _, _, names in parts for name in names})
        spellings = {section_key(name): name for name in design or reversed(met)}
        self.sections = list(spellings.values()) if design else sorted(spellings.values())
        """Section names by number. The next number stands for any that the design lacks."""
        if len(self.sections) > MAX_SECTIONS:
            raise InputError(
                f"The sources give over {MAX_SECTIONS:,} sections: {listing(self.sections, 5)}. "
                "Check that each source's `section` names the right column."
            )
        numbers = {section_key(name): number for number, name in enumerate(self.sections)}
        self.strange_sections = [name for name in met if section_key(name) not in numbers]
        self.scan_sources = [source for _, source, _ in parts]
        sections = [
            np.array([numbers.get(section_key(name), len(numbers)) for name in names], np.uint16)[
                scan.catalog()["section"]
            ]
            for scan, _, names in parts
        ]
        self.rows = _Columns(self.scans)
        self.rows["section"] = np.concatenate([np.empty(0, np.uint16), *sections])
        self.rows["source"] = np.repeat(
            np.array(self.scan_sources, np.uint16), np.diff(self._starts)
        )
        self.rows["bytes"] = self.rows["bytes"]  # Read once, and kept.

    def __len__(self) -> int:
        return int(self._starts[-1])

    def spans(self) -> Iterator[tuple[Scanned, slice]]:
        """Each scan, with its rows here."""
        for scan, (start, stop) in zip(self.scans, pairwise(self._starts), strict=True):
            yield scan, slice(start, stop)

    def text_bytes(self, rows: slice | Array) -> int:
        """The size of some documents' text."""
        return int(self.rows["bytes"][rows].sum(dtype=np.int64))


def shuffled(hashes: Array, seed: int, purpose: str) -> Array:
    """Sort keys that put content hashes in an order of their own for each seed and purpose."""
    keys = hashes ^ np.uint64(int(fingerprint(seed, purpose)[:16], 16))
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys ^= keys >> shift
        keys *= np.uint64(multiplier)
    keys ^= keys >> 31
    return np.asarray(keys)
