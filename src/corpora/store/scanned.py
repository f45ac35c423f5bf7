"""The result of one scan task."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from corpora.compiled import Array
from corpora.engine.task import is_whole

# All that the coordinator knows of a document. `id` and `id_rest` are the two halves of its id.
CATALOG_ROW = np.dtype(
    [
        *((name, np.uint64) for name in ("id", "id_rest", "text", "group")),
        *((name, np.uint32) for name in ("bytes", "section", "domain", "author")),
    ]
)


@dataclass(frozen=True)
class Scanned:
    """The documents that passed the filters, in one order in every file, and those that did not."""

    folder: Path
    input: str = ""
    """What it was read from, for a message."""

    def documents(self) -> Iterator[pa.RecordBatch]:
        """Batches of documents. Their fields can differ, so each is a stream of its own."""
        with pa.OSFile(str(self.folder / "documents.arrows")) as file:
            while file.tell() < file.size():
                options = pa.ipc.IpcReadOptions(use_threads=False)
                yield from pa.ipc.open_stream(file, options=options)

    def chosen(self, mask: Array) -> Iterator[tuple[pa.RecordBatch, slice]]:
        """The documents under a mask, with the span of the mask that each batch came from."""
        start = 0
        for batch in self.documents() if mask.any() else ():
            span = slice(start, start := start + len(batch))
            if mask[span].any():
                yield batch if mask[span].all() else batch.filter(mask[span]), span

    def dropped(self) -> pa.Table:
        """Finished ledger rows."""
        with pa.OSFile(str(self.folder / "dropped.arrows")) as file:
            return pa.ipc.open_stream(file).read_all()

    def catalog(self) -> Array:
        """A CATALOG_ROW for each document, with this task's own section numbers."""
        return self._load("catalog")

    @property
    def text_bytes(self) -> int:
        return int(self.catalog()["bytes"].sum(dtype=np.int64))

    def signatures(self) -> Array:
        """A row of MinHash values for each document."""
        return self._load("signatures")

    def passages(self, mask: Array) -> tuple[Array, Array]:
        """The passage fingerprints of the documents under a mask, and the document of each."""
        counts = self._load("passage_counts")
        found = self._load("passages")[np.repeat(mask, counts)]
        return found, np.repeat(np.flatnonzero(mask), counts[mask])

    def _load(self, name: str) -> Array:
        return np.asarray(np.load(self.folder / f"{name}.npy", mmap_mode="r"))


def scans_in(corpus: Path) -> list[Scanned]:
    """Those among a corpus's working files, if they have not been cleared."""
    folders = sorted(corpus.glob(".work/stages/scan/*"))
    return [Scanned(folder) for folder in folders if is_whole(folder)]


def working_copy(corpus: Path, id: str, text_hash: str) -> dict[str, Any]:
    """A document's fields from the working files; empty if it is not there."""
    wanted_id, wanted_text = halves([id, text_hash])[0]
    for scan in scans_in(corpus):
        rows = scan.catalog()
        for found, _ in scan.chosen((rows["id"] == wanted_id) & (rows["text"] == wanted_text)):
            return dict(found.to_pylist()[0])
    return {}


def halves(digests: list[str]) -> Array:
    return np.frombuffer(bytes.fromhex("".join(digests)), ">u8").reshape(-1, 2).T
