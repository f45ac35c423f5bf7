"""Domain block lists."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import xxhash

from corpora.batch import Batch, BatchStep
from corpora.disk import checksum
from corpora.engine.workshop import Workshop
from corpora.errors import InputError
from corpora.read.domains import has_public_suffix, hosts, listed_domain, names_a_page, with_parents
from corpora.recipe.model import Recipe
from corpora.tables import read_lines

_HASHES = "domains.npy"
_RESERVED = (".example", ".test", ".invalid")


class BlockedDomains(BatchStep):
    """Rejects the pages of listed domains and of their subdomains."""

    name = "blocked domains"

    def __init__(self, workshop: Workshop, recipe: Recipe) -> None:
        super().__init__()
        names, files = [], []
        for entry in recipe.blocked_domains:
            path = recipe.resolve(entry)
            if path.is_file():
                files.append(path)
            elif names_a_page(entry) or not _is_domain(listed_domain(entry) or ""):
                raise InputError(
                    f"blocked_domains: '{entry}' is neither a domain nor a file. Correct the path."
                )
            else:
                names.append(entry)
        key = (names, list(map(checksum, files)))
        weight = sum(path.stat().st_size for path in files)
        task = workshop.task("read block lists", key, partial(_save, names, files), weight)
        workshop.run_here(task)
        self.key, self._path = task.folder.name, task.folder / _HASHES

    def apply(self, batch: Batch) -> None:
        names = hosts(batch.documents["url"])
        batch.counts["with_url"] += names.count()
        pairs = [(h, parent) for h in names.drop_nulls().unique() for parent in with_parents(h)]
        listed = np.load(self._path, mmap_mode="r")
        if pairs and len(listed):
            hashes = _hashes([parent for _, parent in pairs])
            hits = listed[np.searchsorted(listed, hashes).clip(max=len(listed) - 1)] == hashes
            blocked = dict(pairs[hit] for hit in np.flatnonzero(hits))
            mask = names.is_in(pl.Series(list(blocked), dtype=pl.String).implode()).fill_null(False)
            batch.drop(mask.to_numpy(), "blocked_domain", map(blocked.get, names.filter(mask)))


def _is_domain(name: str) -> bool:
    return has_public_suffix(name) or name.endswith(_RESERVED)


def _hashes(domains: Sequence[str]) -> np.ndarray:
    return np.array([xxhash.xxh3_64_intdigest(name.encode()) for name in domains], np.uint64)


def _save(names: list[str], files: list[Path], folder: Path) -> None:
    entries = list(names)
    for path in files:
        for number, line in enumerate(read_lines(path), 1):
            # A hosts file has an address before each name, and a table has other cells.
            words = (word.strip('"|^') for word in re.split(r"[\s,;]+", line.partition("#")[0]))
            entry = next((w for w in words if "." in w and w not in ("0.0.0.0", "127.0.0.1")), "")
            if names_a_page(entry):
                raise InputError(f"{path}, line {number}: a page, not a domain. List domains only.")
            entries.append(entry)
    found = map(listed_domain, entries)
    np.save(folder / _HASHES, np.unique(_hashes(list(filter(None, found)))))
