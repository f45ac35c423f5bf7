"""The steps that keep withdrawn documents, their near-copies and their quotations out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from corpora.batch import Batch, BatchStep
from corpora.clean.runs import RUN, RunFinder
from corpora.clean.withdrawal_list import Request, read_requests, url_digest
from corpora.columns import RESERVED, own_text_fields
from corpora.compiled import Array
from corpora.dedup.bands import band_keys
from corpora.dedup.signature import SIGNATURE_SIZE
from corpora.formats.isbn import isbns_in
from corpora.read.domains import hosts, with_parents

# Looser than for duplicates, since a copy that is missed does more harm here.
_BAND_ROWS, _EQUAL_VALUES = 4, 67
_NESTED_ISBN = r'(?i)^\{.*?"isbn\w*": ?(\[[^\]]*|"[^"]*|\d+)'
_LONG_FIELD = 60


class Requests:
    """Requests in the form in which documents are matched against them."""

    def __init__(self, requests: Sequence[Request]) -> None:
        self.names = [request.request for request in requests]
        self._named: dict[tuple[str, str | None], str] = {
            (r.kind, r.value): r.request for r in reversed(requests)
        }
        self._kinds = {request.kind for request in requests}
        arrays = [request.arrays() for request in requests]
        for number, (_, passages) in enumerate(arrays):
            passages["item"] = number
        self._finder = RunFinder(np.concatenate([np.empty(0, RUN), *(a[1] for a in arrays)]))
        empty = np.empty((0, SIGNATURE_SIZE), np.uint32)
        self._signatures = np.concatenate([empty, *(a[0] for a in arrays)])
        self._owners = np.repeat(np.arange(len(arrays)), [len(a[0]) for a in arrays])
        keys = _bands(self._signatures)
        self._order = np.argsort(keys, axis=1)
        self._keys = np.take_along_axis(keys, self._order, axis=1)

    def naming(self, rows: pa.RecordBatch) -> list[tuple[str, str] | None]:
        """For each row, the kind and name of a request for its URL, domain or ISBN.

        An id is not matched: it stands for a place in a file, where another text may be by now.
        """
        found: list[tuple[str, str] | None] = [None] * len(rows)

        def look_up(
            kind: str, values: Sequence[str | None], forms: Callable[[str], Iterable[str | None]]
        ) -> None:
            for row, value in enumerate(values):
                for form in forms(value) if value else ():
                    if name := self._named.get((kind, form)):
                        found[row] = (kind, name)

        if "domain" in self._kinds:
            look_up("domain", hosts(rows["url"]).to_list(), with_parents)
        if "url" in self._kinds:
            look_up("url", rows["url"].to_pylist(), lambda url: [url_digest(url)])
        for values in _isbn_fields(rows) if "isbn" in self._kinds else ():
            look_up("isbn", values.to_list(), isbns_in)
        return found

    def resembling(self, minhash: pa.FixedSizeListArray) -> Array:
        """For each signature, the number of a request with a like one, or -1."""
        signatures = minhash.flatten().to_numpy().reshape(-1, SIGNATURE_SIZE)
        found = np.full(len(signatures), -1)
        for keys, known, order in zip(_bands(signatures), self._keys, self._order, strict=True):
            starts, stops = (np.searchsorted(known, keys, side) for side in ("left", "right"))
            for row in np.flatnonzero((stops > starts) & (found < 0)):
                others = order[starts[row] : stops[row]]
                equal = (self._signatures[others] == signatures[row]).sum(axis=1)
                if equal.max() >= _EQUAL_VALUES:
                    found[row] = self._owners[others[equal.argmax()]]
        return found

    def quoting(self, rows: pa.RecordBatch) -> Array:
        """For each row, the number of a request whose passage is in its text or a field, or -1."""
        found = self._finder.find(rows["text"])[0]
        for name in own_text_fields(rows):
            if (pc.max(pc.binary_length(rows[name])).as_py() or 0) >= _LONG_FIELD:
                found = np.maximum(found, self._finder.find(rows[name].fill_null(""))[0])
        return found


def _isbn_fields(rows: pa.RecordBatch) -> Iterator[pl.Series]:
    for name in (name for name in rows.schema.names if name not in RESERVED):
        values = pl.Series(rows[name])
        if "isbn" in name.lower():
            yield (values.cast(int, strict=False) if values.dtype.is_float() else values).cast(str)
        elif values.dtype == pl.String:
            yield values.str.extract(_NESTED_ISBN)


def _bands(signatures: Array) -> Array:
    return band_keys(signatures, SIGNATURE_SIZE // _BAND_ROWS, _BAND_ROWS).T


@lru_cache(maxsize=1)
def _loaded(paths: tuple[Path, ...], version: str) -> Requests:
    return Requests(read_requests(paths))


class WithdrawNamed(BatchStep):
    """Comes first, so that such a document is `withdrawn` whatever else is wrong with it."""

    name = "withdrawals"

    def __init__(self, paths: Sequence[Path], key: str) -> None:
        super().__init__()
        self._paths, self.key = tuple(paths), key

    def apply(self, batch: Batch) -> None:
        found = _loaded(self._paths, self.key).naming(batch.documents)
        hits = list(filter(None, found))
        mask = np.array([hit is not None for hit in found], bool)
        batch.drop(mask, [kind for kind, _ in hits], [name for _, name in hits], "withdrawn")


class WithdrawCopies(WithdrawNamed):
    """Comes after the quality step, whose signatures it needs."""

    def apply(self, batch: Batch) -> None:
        requests = _loaded(self._paths, self.key)
        found = requests.resembling(batch.documents["minhash"])
        batch.drop(found >= 0, "copy", [requests.names[n] for n in found[found >= 0]], "withdrawn")
        found = requests.quoting(batch.documents)
        batch.drop(
            found >= 0, "quotation", [requests.names[n] for n in found[found >= 0]], "withdrawn"
        )
