"""A run file, a corpus and some hardware, resolved into all that the ranks need to know."""

import math
import os
import shutil
from importlib.util import find_spec
from typing import Literal

import humanize
import torch
from pydantic import BaseModel

from corpora.errors import InputError, install_command
from train.corpus import TokenCorpus
from train.hardware import Hardware
from train.layout import Layout, lay_out
from train.memory import Footprint
from train.run import Run

# Compiling takes a CPU most of a minute, which a run of about three minutes earns back.
_CPU_FLOPS_WORTH_COMPILING = 2e13


class SectionPlan(BaseModel):
    """What training will draw from a section."""

    share: float
    """In percent."""
    tokens: int
    passes: float
    """Over its distinct text."""


class Plan(BaseModel):
    """A run with every `auto` decided."""

    run: Run
    corpus: str
    """The corpus's folder, as an absolute path."""
    corpus_fingerprint: str
    vocabulary: int
    eos_id: int
    parameters: int
    steps: int
    epochs: float
    sections: dict[str, SectionPlan]
    hardware: Hardware
    layout: Layout
    precision: Literal["fp32", "bf16"]
    compile: bool
    micro_batch_size: int
    activation_checkpointing: bool
    keep_gathered: bool
    """Whether FSDP keeps whole weights between the micro-batches of a step."""
    memory: int
    """An estimate of one rank's bytes."""
    obstacles: list[str]
    """Why this hardware or installation cannot run it. Another might."""

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.precision == "bf16" else torch.float32

    @property
    def micro_batches(self) -> int:
        """In one step of one replica."""
        return self.run.batch_size // self.layout.dp // self.micro_batch_size

    @property
    def flops_per_token(self) -> float:
        return self.run.model.flops_per_token(self.vocabulary, self.run.sequence_length)

    def lr(self, step: int) -> float:
        return self.run.optimizer.lr * self.run.schedule.factor(step, self.steps)


def plan_run(run: Run | str | os.PathLike[str], hardware: Hardware | None = None) -> Plan:
    """Check a run and work out its figures, for this machine by default. Raises `InputError`."""
    run = run if isinstance(run, Run) else Run.load(run)
    hardware = hardware or Hardware.here()
    layout = lay_out(run, hardware)
    corpus = TokenCorpus(run.resolve(run.corpus).resolve())
    supply, vocabulary = corpus.supply(), corpus.tokenizer.vocabulary
    epoch = sum(used for _, used in supply.values())
    steps = run.steps or math.ceil((run.tokens or (run.epochs or 1) * epoch) / run.step_tokens)
    tokens = steps * run.step_tokens

    bf16 = hardware.native_bf16 if run.precision == "auto" else run.precision == "bf16"
    sharing = 1 if hardware.gpus else layout.ranks // hardware.nodes
    capacity = hardware.memory // sharing
    footprint = Footprint(run, layout, vocabulary, hardware.device, 2 if bf16 else 4, capacity)
    micro_batch_size, recompute = footprint.choose()
    flops = tokens * run.model.flops_per_token(vocabulary, run.sequence_length)
    plan = Plan(
        run=run,
        corpus=str(corpus.path),
        corpus_fingerprint=corpus.manifest.fingerprint,
        vocabulary=vocabulary,
        eos_id=corpus.tokenizer.eos_id,
        parameters=run.model.parameters(vocabulary),
        steps=steps,
        epochs=tokens / epoch,
        sections={
            section: SectionPlan(
                share=100 * used / epoch,
                tokens=round(tokens * used / epoch),
                passes=tokens * used / epoch / unique,
            )
            for section, (unique, used) in supply.items()
        },
        hardware=hardware,
        layout=layout,
        precision="bf16" if bf16 else "fp32",
        compile=layout.engine == "torch" and _compiles(run, hardware, flops),
        micro_batch_size=micro_batch_size,
        activation_checkpointing=recompute,
        keep_gathered=footprint.keep_gathered,
        memory=footprint.bytes(micro_batch_size, recompute),
        obstacles=[],
    )
    plan.obstacles = _obstacles(plan, capacity)
    return plan


def _has_compiler(hardware: Hardware) -> bool:
    """Triton builds its launcher with a C compiler; on a CPU the kernels themselves are C++."""
    names = ("gcc", "clang") if hardware.gpus else ("g++", "clang++")
    return bool(os.getenv("CC" if hardware.gpus else "CXX")) or any(map(shutil.which, names))


def _compiles(run: Run, hardware: Hardware, flops: float) -> bool:
    if run.compile != "auto":
        return run.compile
    return _has_compiler(hardware) and (hardware.gpus > 0 or flops > _CPU_FLOPS_WORTH_COMPILING)


def _obstacles(plan: Plan, capacity: int) -> list[str]:
    hardware, layout = plan.hardware, plan.layout
    gpus = hardware.gpus * hardware.nodes
    needed, there = map(humanize.naturalsize, (plan.memory, capacity))
    found = []
    if 0 < gpus < layout.ranks:
        found.append(
            f"{layout.ranks} ranks need as many GPUs, and there are {gpus}. Lower `parallel`, or "
            "ask for more nodes with --slurm."
        )
    if plan.memory > capacity:
        found.append(
            f"A rank needs about {needed} and would have {there}. Use more devices, a smaller "
            "model, or a lower sequence_length or micro_batch_size."
        )
    if layout.engine == "nanotron" and not find_spec("nanotron"):
        found.append(f"nanotron is not installed. Run: {install_command('nanotron')}")
    if plan.run.tensorboard and not find_spec("tensorboard"):
        found.append("TensorBoard is not installed. Run: pip install tensorboard")
    if plan.compile and not _has_compiler(hardware):
        found.append("Compiling needs gcc and g++. Install them, or set `compile: false`.")
    return found


def refuse_obstacles(plan: Plan) -> None:
    if plan.obstacles:
        raise InputError("\n".join(f"{plan.run.origin}: {text}" for text in plan.obstacles))
