"""How a run is spread over ranks. Layouts that cannot work are refused here, with the remedy."""

from typing import Literal

from pydantic import BaseModel

from corpora.errors import InputError
from train.hardware import Hardware
from train.run import Run
from train.shape import Shape


class Layout(BaseModel):
    """An engine and its ranks."""

    engine: Literal["torch", "nanotron"]
    dp: int
    tp: int
    pp: int

    @property
    def ranks(self) -> int:
        return self.dp * self.tp * self.pp

    def __str__(self) -> str:
        return f"{self.engine} at dp {self.dp} x tp {self.tp} x pp {self.pp}"


def lay_out(run: Run, hardware: Hardware) -> Layout:
    """Raises `InputError`, naming all that is impossible."""
    tp, pp = run.parallel.tp, run.parallel.pp
    dp = run.parallel.dp or max((hardware.gpus or 1) * hardware.nodes // (tp * pp), 1)
    automatic: Literal["torch", "nanotron"] = "nanotron" if tp * pp > 1 else "torch"
    layout = Layout(engine=automatic if run.engine == "auto" else run.engine, dp=dp, tp=tp, pp=pp)
    faults = _general_faults(run, layout, hardware.nodes)
    if not run.parallel.dp and layout.ranks < (gpus := hardware.gpus * hardware.nodes):
        faults.append(
            f"It would leave some of {gpus} GPUs idle. If that is meant, set parallel.dp."
        )
    if layout.engine == "nanotron":
        faults += _nanotron_faults(run)
    if faults:
        raise InputError("\n  ".join([f"{run.origin}: {layout} cannot run this:", *faults]))
    return layout


def _general_faults(run: Run, layout: Layout, nodes: int) -> list[str]:
    shape, dp, tp, pp = run.model, layout.dp, layout.tp, layout.pp
    micro = run.micro_batch_size or 1
    faults = []
    if layout.engine == "torch" and tp * pp > 1:
        faults.append("The torch engine has no tp or pp. Set `engine: nanotron`, or use dp alone.")
    if run.batch_size % (dp * micro):
        faults.append(
            f"batch_size {run.batch_size} does not divide into micro-batches of {micro} for each "
            f"of {dp} replicas. Make it a multiple of {dp * micro}, or change parallel.dp."
        )
    if shape.kv_heads % tp or shape.intermediate % tp:
        faults.append(
            f"tp {tp} must divide the model's kv_heads ({shape.kv_heads}) and intermediate "
            f"({shape.intermediate}). Change parallel.tp."
        )
    if pp > shape.layers:
        faults.append(f"pp {pp} is more than the model's {shape.layers} layers. Lower parallel.pp.")
    if run.batch_size < (least := (pp - 1) * dp * micro):
        faults.append(
            f"pp {pp} needs {pp - 1} or more micro-batches a step. Raise batch_size to {least}, "
            "or lower parallel.pp."
        )
    if layout.ranks % nodes:
        faults.append(
            f"{layout.ranks} ranks do not divide among {nodes} nodes. Change `parallel` or "
            "slurm.nodes."
        )
    return faults


def _nanotron_faults(run: Run) -> list[str]:
    window = run.model.window
    lacking = {
        f"sliding window. Lower sequence_length to {window}": run.sequence_length > window,
        "Muon. Set `optimizer: adamw`": run.optimizer.name == "muon",
        "document masks. Remove `document_masks`": run.document_masks,
        "compiled mode. Remove `compile`": run.compile is True,
        "activation checkpointing. Remove that key": run.activation_checkpointing is True,
    }
    remedy = "or use the torch engine, with dp alone."
    return [f"nanotron has no {what}, {remedy}" for what, asked in lacking.items() if asked]


def stage_layers(shape: Shape, vocabulary: int, pp: int) -> list[int]:
    """How many layers each pipeline stage gets: one at least, and fewer beside the output head."""
    head = vocabulary * shape.hidden / shape.layer_parameters
    last = max(round((shape.layers + head) / pp - head), 1)
    last = min(last, shape.layers - (pp - 1))
    rest = shape.layers - last
    return [(rest + stage) // (pp - 1) for stage in range(pp - 1)] + [last]
