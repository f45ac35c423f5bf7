"""The counting stage. It keeps the ids, so that no text is encoded twice."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from corpora.compiled import Array
from corpora.disk import checksum
from corpora.engine.workshop import Workshop
from corpora.sample.fates import NOT_COUNTED
from corpora.store.catalog import Catalog
from corpora.store.scanned import Scanned
from corpora.tokens.encoder import encoder
from corpora.tokens.tokenizer import SavedTokenizer

_LENGTHS = "lengths.npy"
# Four-byte ids are half zeros, and would make the working files larger than the input.
_IDS = {2: "ids.bin", 4: "ids.zst"}


@dataclass
class Counted:
    """The tokens of one scan's documents, from one round or several."""

    folders: list[Path]
    token_bytes: int

    def ids(self, documents: int) -> tuple[Array, Array]:
        """The counted documents' ids, each followed by the end marker; and where each starts."""
        parts, starts = [np.empty(0, f"<u{self.token_bytes}")], np.zeros(documents, np.int64)
        for folder in self.folders:
            lengths = np.load(folder / _LENGTHS).astype(np.int64) + 1
            starts[lengths > 0] = (np.cumsum(lengths) - lengths + sum(map(len, parts)))[lengths > 0]
            with pa.input_stream(folder / _IDS[self.token_bytes]) as stream:
                parts.append(
                    np.frombuffer(
                        stream.read(int(lengths.sum()) * self.token_bytes), parts[0].dtype
                    )
                )
        return np.concatenate(parts), starts


class TokenCounter:
    def __init__(self, workshop: Workshop, catalog: Catalog, tokenizer: SavedTokenizer) -> None:
        self._workshop, self._catalog, self._tokenizer = workshop, catalog, tokenizer
        self.vocabulary = tokenizer.vocabulary
        self.counted = [Counted([], tokenizer.token_bytes) for _ in catalog.scans]

    def count(self, wanted: Array, tokens: Array) -> None:
        """Encode the documents under the mask, and put their lengths in `tokens`."""
        identity, tasks = (checksum(self._tokenizer.path), self._tokenizer.eos), []
        for (scan, span), counted in zip(self._catalog.spans(), self.counted, strict=True):
            if (own := wanted[span].copy()).any():
                size = int(self._catalog.rows["bytes"][span][own].sum(dtype=np.int64))
                work = partial(_count, scan, own, self._tokenizer)
                task = self._workshop.task(
                    "count", (scan.folder.name, own, identity), work, size, scan.input
                )
                counted.folders.append(task.folder)
                tasks.append((task, span, own))
        self._workshop.run([task for task, *_ in tasks])
        for task, span, own in tasks:
            tokens[span][own] = np.load(task.folder / _LENGTHS)[own]


def _count(scan: Scanned, wanted: Array, tokenizer: SavedTokenizer, folder: Path) -> None:
    lengths = np.full(len(wanted), NOT_COUNTED, np.int32)
    end = np.array([tokenizer.eos_id], np.uint32)
    with pa.output_stream(folder / _IDS[tokenizer.token_bytes]) as file:
        for rows, span in scan.chosen(wanted):
            encode = encoder(tokenizer.path, tokenizer.eos).encode
            encoded = [encode(text) for text in rows["text"].to_pylist()]
            lengths[span][wanted[span]] = list(map(len, encoded))
            ids = np.concatenate([part for own in encoded for part in (own, end)])
            file.write(ids.astype(f"<u{tokenizer.token_bytes}").view(np.uint8))
    np.save(folder / _LENGTHS, lengths)
