"""Token files in datatrove's format, with one more file for each document's repeats."""

from pathlib import Path

import humanize
import numpy as np

from corpora.compiled import Array


class TokenFileWriter:
    """Writes NAME.ds and, on closing, its .index, .metadata and .repeats."""

    def __init__(self, path: Path, token_bytes: int) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path, self._token_bytes = path, token_bytes
        self._lengths: list[Array] = []
        self._repeats: list[Array] = []

    def write(self, ids: Array, lengths: Array, repeats: Array) -> None:
        """Append documents. Their lengths include the end marker."""
        with self._path.open("ab") as file:
            file.write(ids.data)
        self._lengths.append(lengths)
        self._repeats.append(repeats)

    def close(self) -> None:
        ends = np.cumsum(np.concatenate(self._lengths), dtype="<u8")
        total = int(ends[-1])
        metadata = f"tokenizer.json|{self._token_bytes}\n{total}\n{humanize.metric(total, 'T')}"
        Path(f"{self._path}.index").write_bytes(ends.tobytes())
        Path(f"{self._path}.repeats").write_bytes(np.concatenate(self._repeats).tobytes())
        Path(f"{self._path}.metadata").write_text(metadata)
