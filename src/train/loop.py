"""One rank's training, for either engine: read, step, measure, save, and at last export."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from torch.distributed.checkpoint.api import CheckpointException

from corpora.errors import CorporaError, InputError
from train.checkpoints import publish, staged
from train.corpus import TokenCorpus
from train.engines import Engine, start_engine
from train.export import export_model
from train.folder import Metrics, RunFolder
from train.hardware import peak_flops, reuse_freed_memory
from train.heldout import Heldout
from train.order import Sequences
from train.plan import Plan
from train.ranks import Ranks


def run_rank(plan: Plan, folder: RunFolder, ranks: Ranks, tell: Callable[[Metrics], None]) -> None:
    """Train from the last checkpoint until the plan's end, or until asked to stop."""
    if ranks.device.type == "cpu":
        reuse_freed_memory()
    try:
        _Loop(plan, folder, ranks).run(tell)
    except torch.OutOfMemoryError:
        raise CorporaError(
            f"The device ran out of memory at a micro_batch_size of {plan.micro_batch_size}. Lower "
            "it, set `activation_checkpointing: true`, or use more devices."
        ) from None
    except CheckpointException as error:
        cause, _ = next(iter(error.failures.values()))
        raise CorporaError(
            f"{folder.path}: a checkpoint could not be written or read ({cause}). Free some disk "
            "space, or delete the last checkpoint if it is damaged; then run the same command."
        ) from None


class _Loop:
    def __init__(self, plan: Plan, folder: RunFolder, ranks: Ranks) -> None:
        self._plan, self._folder, self._ranks = plan, folder, ranks
        self._corpus = TokenCorpus(Path(plan.corpus))
        if self._corpus.manifest.fingerprint != plan.corpus_fingerprint:
            raise InputError(f"{plan.corpus} was rebuilt while the run started. Run it again.")
        # Read now, since the corpus may be rebuilt before the run ends. Mapped files outlive that.
        self._tokenizer = (self._corpus.path / "tokenizer.json").read_bytes()
        length, seed = plan.run.sequence_length, plan.run.seed
        self._sequences = Sequences(self._corpus.sections("tokens"), length, seed)
        self._heldout = Heldout(plan, self._corpus)
        self._peak = ranks.total(peak_flops(ranks.device, plan.dtype))[0]
        self._engine: Engine = start_engine(plan, ranks)

    def run(self, tell: Callable[[Metrics], None]) -> None:
        plan, folder, leads = self._plan, self._folder, self._ranks.leads
        start = max(folder.saved_steps(), default=0)
        if start:
            self._engine.load(folder.checkpoint(start))
        saving = True
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(self._rows, start + 1)
            for step in range(start + 1, plan.steps + 1):
                started, rows = time.perf_counter(), coming.result()
                coming = reader.submit(self._rows, step + 1)
                metrics, stopping = self._step(step, rows, started)
                # Only a sound step shows that the checkpoint before it can replace older ones.
                if saving and leads:
                    folder.prune(plan.run.keep_checkpoints)
                saving = stopping or step % plan.run.checkpoint_every == 0 or step == plan.steps
                if leads:
                    folder.append_metrics(metrics, durable=saving)
                if saving:
                    self._save(step)
                tell(metrics)
                if stopping and step < plan.steps:
                    if leads:
                        folder.acknowledge_stop()
                    return
        weights = self._engine.weights()
        if leads:
            export_model(weights, plan, self._corpus.manifest, self._tokenizer, folder)
            folder.prune(plan.run.keep_checkpoints)

    def _rows(self, step: int) -> torch.Tensor:
        batch = self._plan.run.batch_size
        own = batch // self._plan.layout.dp
        first = (step - 1) * batch + self._engine.replica * own
        return torch.from_numpy(self._sequences.read(first, first + own))

    def _step(self, step: int, rows: torch.Tensor, started: float) -> tuple[Metrics, bool]:
        plan, ranks = self._plan, self._ranks
        loss, norm = self._engine.step(rows, plan.lr(step))
        asked = ranks.leads and self._folder.stop.exists()
        loss, norm, stopping = ranks.total(loss, norm / ranks.count, asked)
        seconds = time.perf_counter() - started
        rate = plan.run.step_tokens / seconds
        metrics = {
            "step": step,
            "loss": loss,
            "lr": plan.lr(step),
            "grad_norm": norm,
            "tokens": step * plan.run.step_tokens,
            "seconds": seconds,
            "tokens_per_second": rate,
            "mfu": rate * plan.flops_per_token / self._peak,
        }
        self._require_finite(metrics, "loss", "grad_norm")
        if self._heldout.is_due(step):
            metrics |= self._heldout.measure(self._engine, ranks, step)
            self._require_finite(metrics, "heldout_loss")
        return metrics, bool(stopping)

    def _require_finite(self, metrics: Metrics, *keys: str) -> None:
        if not (faulty := [key for key in keys if not math.isfinite(metrics[key])]):
            return
        outcome = "No checkpoint was due yet. Lower optimizer.lr or lengthen schedule.warmup."
        if saved := self._folder.saved_steps():
            outcome = (
                f"The last checkpoint, {self._folder.checkpoint(saved[-1])}, is kept. To go on "
                "from it, lower optimizer.lr and add --allow-changes."
            )
        value = f"{faulty[0]} is {metrics[faulty[0]]}"
        raise CorporaError(f"Step {metrics['step']} is not finite: {value}. {outcome}")

    def _save(self, step: int) -> None:
        checkpoint = self._folder.checkpoint(step)
        staged(checkpoint).mkdir(parents=True, exist_ok=True)
        self._engine.save(staged(checkpoint))
        self._ranks.wait()
        if self._ranks.leads:
            publish(checkpoint, self._plan, step)
        self._ranks.wait()
