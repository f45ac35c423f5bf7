"""Bits per byte of any model on the same held-out documents, with intervals."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from corpora.engine.fingerprint import fingerprint
from corpora.progress import Progress
from judge.cache import Cache
from judge.heldout import Document
from judge.models import Model, context_length, opening_ids
from judge.stats.clustered import Estimate, Matrix, correct_together, estimate

OVERALL, WEB = "all sections", "web pages"
_BATCH_LOGITS = {"cpu": 1 << 23, "cuda": 1 << 29}


@dataclass
class BitsRow:
    """One part of the held-out text."""

    part: str
    documents: int
    bytes: int
    bits_per_byte: dict[str, Estimate]
    differences: dict[str, Estimate]
    """The first arm's less each other model's; below zero, the first arm is better."""


def sample(documents: Sequence[Document], most_bytes: int) -> list[Document]:
    """The first documents of each section and kind, up to a size."""
    taken, sizes = [], Counter[tuple[str, str]]()
    for document in documents:
        if sizes[part := (document.section, document.kind)] < most_bytes:
            sizes[part] += len(document.text.encode())
            taken.append(document)
    return taken


def document_bits(
    model: Model, documents: Sequence[Document], length: int, cache: Cache, progress: Progress
) -> list[float]:
    """Each document is read alone, in windows of `length` tokens that do not overlap."""
    key = fingerprint(model.fingerprint, length, [document.text for document in documents])
    if key not in cache:
        network, tokenizer = model.load()
        length = min(length, context_length(network))
        windows = [
            (number, ids[start : start + length + 1])
            for number, ids in enumerate(opening_ids(tokenizer, d.text) for d in documents)
            for start in range(0, len(ids) - 1, length)
        ]
        windows.sort(key=lambda window: -len(window[1]))
        progress.count(f"held-out text: {model.label}", len(windows))
        bits, tokens = [0.0] * len(documents), _BATCH_LOGITS[network.device.type] // len(tokenizer)
        while windows:
            rows = max(tokens // len(windows[0][1]), 1)
            batch, windows = windows[:rows], windows[rows:]
            for (number, _), nats in zip(
                batch, _nats(network, [ids for _, ids in batch]), strict=True
            ):
                bits[number] += nats / math.log(2)
            progress.advance(len(batch))
        cache[key] = bits
    return list(cache[key])


def _nats(network: Any, windows: list[list[int]]) -> list[float]:
    import torch

    padded = [ids + [-100] * (len(windows[0]) - len(ids)) for ids in windows]
    rows = torch.tensor(padded, device=network.device)
    with torch.inference_mode():
        logits = network(rows[:, :-1].clamp(min=0), use_cache=False).logits.float()
        losses = torch.nn.functional.cross_entropy(
            logits.flatten(0, 1), rows[:, 1:].flatten(), reduction="none"
        )
    return losses.view(len(rows), -1).sum(1).tolist()


def tabulate(
    documents: Sequence[Document], bits: dict[str, Matrix], shares: dict[str, float]
) -> list[BitsRow]:
    """`bits` has a row for each seed, with NaN for what a model was not given to read.

    Sections and the overall figure use edited text, if there is any. Holm's correction is over
    the comparisons of one row.
    """
    sizes = np.array([len(document.text.encode()) for document in documents])
    sections = np.array([document.section for document in documents])
    edited = np.array([document.kind == "edited" for document in documents])
    main = edited if edited.any() else ~edited
    present = [
        s
        for s in dict.fromkeys([*shares, *sorted(sections.tolist())])
        if (main & (sections == s)).any()
    ]
    weights = {
        s: shares.get(s, 0) if shares else float(sizes[main & (sections == s)].sum())
        for s in present
    }
    weights = weights if any(weights.values()) else dict.fromkeys(present, 1)
    parts = [
        (OVERALL, [(main & (sections == s), weight) for s, weight in weights.items() if weight])
    ]
    parts += [(s, [(main & (sections == s), 1)]) for s in present if len(present) > 1]
    parts += [(WEB, [(~main, 1)])] if not main.all() else []

    rows = []
    for part, strata in parts:
        values = {name: _linearised(matrix, sizes, strata) for name, matrix in bits.items()}
        values = {name: matrix for name, matrix in values.items() if not np.isnan(matrix).any()}
        first, *others = values
        differences = {name: estimate(values[first], values[name]) for name in others}
        correct_together(list(differences.values()))
        levels = {name: estimate(matrix) for name, matrix in values.items()}
        for level in levels.values():
            level.p = None
        used = np.any([members for members, _ in strata], axis=0)
        rows.append(BitsRow(part, int(used.sum()), int(sizes[used].sum()), levels, differences))
    return rows


def _linearised(bits: Matrix, sizes: Any, strata: Sequence[tuple[Any, float]]) -> Matrix:
    """A value for each seed and document, whose mean is the weighted bits per byte.

    That figure is a ratio of sums. Each value adds its document's pull on it, so that their
    variance is the ratio's, to the first order.
    """
    count, total = sum(members.sum() for members, _ in strata), sum(weight for _, weight in strata)
    overall, pulls = np.zeros((len(bits), 1)), []
    for members, weight in strata:
        size = sizes[members].sum()
        ratio = bits[:, members].sum(1, keepdims=True) / size
        overall += weight / total * ratio
        pulls.append(count * weight / total * (bits[:, members] - ratio * sizes[members]) / size)
    return np.asarray(overall + np.concatenate(pulls, axis=1))
