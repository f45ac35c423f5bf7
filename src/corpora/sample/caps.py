"""Caps on one domain's or author's share of a section.

A cap is a share of what is selected, and what can be selected depends on the cap. Each section's
assumed size is therefore lowered until the documents that it admits bear it out.
"""

import numpy as np

from corpora.compiled import Array, compiled
from corpora.errors import InputError, QuotaError, listing
from corpora.recipe.model import Recipe
from corpora.sample.fates import UNDECIDED, Fate
from corpora.store.catalog import Catalog

_FATES = {"domain": Fate.DOMAIN_CAP, "author": Fate.AUTHOR_CAP}
_STEP = 0.995


class ShareCaps:
    """Call `admitted`, fill the quotas from its documents, and repeat until the caps `hold`."""

    def __init__(self, recipe: Recipe, catalog: Catalog, decisions: Array, queue: Array) -> None:
        caps = {name: float(cap.rstrip("%")) / 100 for name, cap in recipe.max_share if cap}
        self._caps = {name: share for name, share in caps.items() if share}
        owners = {name: catalog.rows[name] for name in self._caps}
        for name in (name for name, hashes in owners.items() if not hashes.any()):
            lack = (
                "a URL. Set a source's `url`" if name == "domain" else "a field `author`. Add one"
            )
            raise InputError(f"max_share.{name}: no document has {lack}, or remove the cap.")
        self._catalog, self._decisions, self._queue = catalog, decisions, queue
        self._members: dict[int, Array] = {}
        self._owners: dict[int, Array] = {}
        for section in range(len(catalog.sections)) if self._caps else ():
            if len(own := queue[catalog.rows["section"][queue] == section]):
                self._members[section] = own
                self._owners[section] = np.stack(
                    [_numbered(hashes[own]) for hashes in owners.values()]
                )
        self._sizes = {s: float(self._tokens(s).sum()) for s in self._members}

    def admitted(self) -> Array:
        """The queue without the documents that are over a cap, which are marked as such."""
        shares = np.array(list(self._caps.values()))
        fates = np.array([UNDECIDED, *(_FATES[name] for name in self._caps)], np.uint8)
        for section, own in self._members.items():
            tokens = self._tokens(section)
            while True:
                size = self._sizes[section]
                over = _over_a_cap(tokens, self._owners[section], shares * size)
                if (supply := tokens[over == 0].sum()) >= size:
                    break
                self._sizes[section] = min(supply, _STEP * size)
            self._decisions["fate"][own], self._decisions["repeats"][own] = fates[over], 0
        admitted = self._queue[self._decisions["fate"][self._queue] == UNDECIDED]
        if self._caps and not len(admitted):
            raise QuotaError("No document is left.")
        return np.asarray(admitted)

    def hold(self) -> bool:
        """Whether the selection is within the caps. If not, the next try is stricter."""
        within = True
        for section, own in self._members.items():
            tokens, repeats = self._tokens(section), self._decisions["repeats"][own]
            used = tokens * repeats
            for owners, share in zip(self._owners[section], self._caps.values(), strict=True):
                if np.bincount(owners, used)[1:].max(initial=0) > share * used.sum():
                    unique = tokens[repeats > 0].sum()
                    self._sizes[section], within = min(unique, 0.99 * self._sizes[section]), False
        return within

    def note(self) -> str:
        """What the caps cost, for the message about a shortfall."""
        capped = [
            self._catalog.sections[section]
            for section, own in self._members.items()
            if np.isin(self._decisions["fate"][own], list(_FATES.values())).any()
        ]
        advice = "Raise it, or add text by more authors or from more domains."
        return f"\n`max_share` holds back documents of {listing(capped)}. {advice}" * bool(capped)

    def _tokens(self, section: int) -> Array:
        return np.asarray(self._decisions["tokens"][self._members[section]], np.int64)


def _numbered(hashes: Array) -> Array:
    """Small numbers for the owners. Zero stays zero, and means none."""
    return np.unique(np.append(hashes, 0), return_inverse=True)[1][:-1]


@compiled
def _over_a_cap(tokens: Array, owners: Array, limits: Array) -> Array:
    """For each document in turn: 0 if it is taken, or else which limit it would pass, from 1."""
    used = np.zeros((len(limits), owners.max() + 1), np.int64)
    over = np.zeros(len(tokens), np.uint8)
    for document, size in enumerate(tokens):
        for kind, limit in enumerate(limits):
            owner = owners[kind, document]
            if owner and used[kind, owner] + size > limit:
                over[document] = kind + 1
        for kind in range(0 if over[document] else len(limits)):
            used[kind, owners[kind, document]] += size
    return over
