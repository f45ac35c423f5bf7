"""The counting stage. It keeps the ids, so that no text is encoded twice."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from corpora.compiled import Array
from corpora.disk import checksum
from corpora.engine.workshop import Workshop
from corpora.sample.fates import NOT_COUNTED
from corpora.store.catalog import Catalog
from corpora.store.scanned import Scanned
from corpora.tokens.encoder import encoder
from corpora.tokens.tokenizer import SavedTokenizer


@dataclass(frozen=True)
class Counted:
    """The tokens of one scan's documents."""

    folder: Path
    token_bytes: int

    def lengths(self) -> Array:
        """Tokens in each document, or NOT_COUNTED."""
        return np.asarray(np.load(self.folder / "lengths.npy"))

    def ids(self) -> Array:
        """The ids of the counted documents, each followed by the end marker."""
        return np.fromfile(self.folder / "ids.bin", f"<u{self.token_bytes}")


def count_tokens(
    workshop: Workshop, catalog: Catalog, wanted: Array, tokenizer: SavedTokenizer
) -> list[Counted]:
    """Encode the wanted documents; one result for each scan."""
    identity = (checksum(tokenizer.path), tokenizer.eos)
    tasks = [
        workshop.task(
            "count",
            (scan.folder.name, wanted[span], identity),
            partial(_count, scan, wanted[span], tokenizer),
            catalog.text_bytes(span),
        )
        for scan, span in catalog.spans()
    ]
    workshop.run(tasks)
    return [Counted(task.folder, tokenizer.token_bytes) for task in tasks]


def _count(scan: Scanned, wanted: Array, tokenizer: SavedTokenizer, folder: Path) -> None:
    lengths = np.full(len(wanted), NOT_COUNTED, np.int32)
    end = np.array([tokenizer.eos_id], np.uint32)
    with (folder / "ids.bin").open("wb") as file:
        for rows, span in scan.chosen(wanted):
            encode = encoder(tokenizer.path, tokenizer.eos).encode
            encoded = [encode(text) for text in rows["text"].to_pylist()]
            lengths[span][wanted[span]] = list(map(len, encoded))
            ids = np.concatenate([part for own in encoded for part in (own, end)])
            file.write(ids.astype(f"<u{tokenizer.token_bytes}").data)
    np.save(folder / "lengths.npy", lengths)
