"""Text to ids: exactly those of `tokenizers`, through gigatoken where it is known to agree."""

import json
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import gigatoken
import numpy as np
from tokenizers import Tokenizer

from corpora.compiled import Array
from corpora.disk import stamp

_PROBES = (
    "L'uomo dell’anno, it's 2024: «perché?» 3.500,00 € e 1234567 %.\n\nFine…",
    "  two  spaces\t\ttabs \n \n\n ends with a space ",
    "\nWE'LL CamelCase snake_case a/b ▁under\u00a0line",
    "日本語のテキスト。ภาษาไทย हिन्दी العربية Ελληνικά 👩‍👩‍👧 e\u0301 ﬁ ① \U0010fffd",
    "a" * 300 + " " * 70 + "=" * 90,
    " ",
    "x",
)
_KNOWN_STEPS = {"Sequence", "ByteLevel", "Split", "Metaspace", "NFC", "Prepend", "Replace"}


class Encoder:
    """Encodes text as text: a literal `</s>` in a document never becomes the end marker."""

    def __init__(self, path: Path, eos: str) -> None:
        self._reference = Tokenizer.from_file(str(path))
        self._reference.encode_special_tokens = True
        self._eos, self._eos_id = eos, self._reference.token_to_id(eos)
        fast = self._fast(json.loads(path.read_bytes()))
        self.is_fast = fast is not None
        self._encode = fast or self._by_reference

    def encode(self, text: str) -> Array:
        """The ids of a text, without special tokens."""
        ids = self._encode(text)
        if len(self._eos) > 1 and self._eos in text and self._eos_id in ids:
            # Some vocabularies also hold the marker as an ordinary piece.
            head, *rest = text.split(self._eos)
            parts = [head, *(self._eos[1:] + part for part in rest)]
            parts = [part + self._eos[0] for part in parts[:-1]] + parts[-1:]
            return np.concatenate([self._encode(part) for part in parts])
        return ids

    def _by_reference(self, text: str) -> Array:
        (encoding,) = self._reference.encode_batch_fast([text], add_special_tokens=False)
        return np.array(encoding.ids, np.uint32)

    def _fast(self, config: dict[str, Any]) -> Callable[[str], Array] | None:
        model = config["model"]
        plain_bpe = model.get("type", "BPE") == "BPE" and not (
            model.get("continuing_subword_prefix") or model.get("end_of_word_suffix")
        )
        steps = _step_types(config["normalizer"]) | _step_types(config["pre_tokenizer"])
        only_special = all(token["special"] for token in config["added_tokens"])
        covers_all_text = model.get("byte_fallback") or "ByteLevel" in steps
        if not (plain_bpe and only_special and covers_all_text and steps <= _KNOWN_STEPS):
            return None
        try:
            encode = gigatoken.Tokenizer.from_json(json.dumps(config | {"added_tokens": []})).encode
            agrees = all(np.array_equal(encode(text), self._by_reference(text)) for text in _PROBES)
        except (ValueError, RuntimeError):
            return None
        return encode if agrees else None


def _step_types(step: dict[str, Any] | None) -> set[str]:
    if step is None:
        return set()
    inner = step.get("normalizers") or step.get("pretokenizers") or []
    return {step["type"]}.union(*map(_step_types, inner))


def encoder(path: Path, eos: str) -> Encoder:
    """Kept between tasks, because an encoder gets faster as its cache of words fills."""
    return _encoder(path, eos, stamp(path))


@lru_cache(maxsize=1)
def _encoder(path: Path, eos: str, version: str) -> Encoder:
    return Encoder(path, eos)
