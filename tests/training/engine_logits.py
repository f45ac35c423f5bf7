"""Run by torchrun: an engine's own logits at a run's last checkpoint, saved beside the run."""

import sys
from pathlib import Path

import torch

from train.engines import start_engine
from train.folder import RunFolder
from train.plan import Plan
from train.ranks import Ranks

folder = RunFolder(Path(sys.argv[1]))
plan = Plan.model_validate_json(folder.plan.read_bytes())
ranks = Ranks.join("cpu")
engine = start_engine(plan, ranks)
engine.load(folder.checkpoint(plan.steps))
inputs = torch.load(folder.path / "inputs.pt")
batch = engine.batch(inputs, inputs)
with torch.no_grad():
    logits = engine.model.model(batch["input_ids"], batch["input_mask"])
if isinstance(logits, torch.Tensor) and engine.replica == 0:
    torch.save(logits.transpose(0, 1), folder.path / f"logits-{ranks.own}.pt")
ranks.wait()
