"""Held-out loss and bits per byte, for each section."""

import math
from typing import Any

import numpy as np
import torch

from train.corpus import Array, Documents, TokenCorpus
from train.engines import Engine
from train.model.loss import IGNORED
from train.plan import Plan
from train.ranks import Ranks

# A measurement on the way reads this share of the tokens trained on since the last one.
_INTERIM_SHARE = 0.1
_FINAL_TOKENS_AT_LEAST = 1_000_000


class Heldout:
    """A section's documents are laid end to end and cut like training text.

    End markers are inputs but not targets, so the figures are those of the text alone.
    """

    def __init__(self, plan: Plan, corpus: TokenCorpus) -> None:
        self._plan, self._sections = plan, corpus.sections("heldout_tokens")
        self._sizes = {section: corpus.heldout_size(section) for section in self._sections}
        self._every = plan.run.heldout_every or math.ceil(plan.steps / 10)

    def is_due(self, step: int) -> bool:
        return bool(self._sections) and (step % self._every == 0 or step == self._plan.steps)

    def measure(self, engine: Engine, ranks: Ranks, step: int) -> dict[str, Any]:
        """Overall figures weigh the sections by their shares in training."""
        run, sections = self._plan.run, {}
        if step == self._plan.steps:
            budget = max(step * run.step_tokens, _FINAL_TOKENS_AT_LEAST)
        else:
            budget = int(self._every * run.step_tokens * _INTERIM_SHARE)
        most = run.heldout_tokens or budget // len(self._sections)
        for section, documents in self._sections.items():
            nats, counted = self._score(engine, documents, most)
            nats, tokens, size = ranks.total(nats)[0], *self._sizes[section]
            if counted:
                loss = nats / counted
                bits = loss / math.log(2) * tokens / size
                sections[section] = {"loss": loss, "bits_per_byte": bits, "tokens": counted}

        planned = self._plan.sections
        shares = np.array([planned[s].share if s in planned else 0 for s in sections])
        shares = shares if shares.any() else np.ones(len(sections))
        loss = float(np.average([figures["loss"] for figures in sections.values()], weights=shares))
        widths = [self._sizes[section][1] / self._sizes[section][0] for section in sections]
        bits = loss / math.log(2) / float(np.average(widths, weights=shares))
        return {"heldout_loss": loss, "bits_per_byte": bits, "sections": sections}

    def _score(self, engine: Engine, documents: Documents, most: int) -> tuple[float, int]:
        """This rank's part of the summed loss, and the targets that all ranks scored."""
        plan, length = self._plan, self._plan.run.sequence_length
        together = plan.micro_batch_size * plan.layout.dp
        available = math.ceil(len(documents) / length)
        wanted = min(math.ceil(max(most, 1) / length / together) * together, available)
        starts = np.arange(wanted) * available // wanted * length
        nats, counted = 0.0, 0
        for first in range(0, wanted, together):
            rows = self._rows(documents, starts[first : first + together], together)
            labels = np.where(rows[:, 1:] == plan.eos_id, IGNORED, rows[:, 1:])
            counted += int((labels != IGNORED).sum())
            own = slice(engine.replica, None, plan.layout.dp)
            nats += engine.summed_loss(torch.tensor(rows[own, :-1]), torch.tensor(labels[own]))
        return nats, counted

    def _rows(self, documents: Documents, starts: Array, count: int) -> Array:
        """End markers open the text and pad the batch to a fixed size."""
        length = self._plan.run.sequence_length
        rows = np.full((count, length + 1), self._plan.eos_id, np.int64)
        for row, start in zip(rows, starts.tolist(), strict=False):
            ids = documents.read(max(start - 1, 0), min(start + length, len(documents)))
            row[start == 0 :][: len(ids)] = ids
        return rows
