"""The GPU's own kernels, against the CPU's results."""

from importlib.util import find_spec

import pytest
import torch
from runs import VOCABULARY, StopAfter
from transformers import AutoModelForCausalLM

import train
from train.engines import start_engine
from train.ranks import Ranks

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]

# Minerva-350M's head size, 72, is the awkward one for fused kernels.
MODEL = {"layers": 2, "hidden": 288, "intermediate": 512, "heads": 4, "kv_heads": 2, "window": 256}
RUN = {"model": MODEL, "sequence_length": 256, "optimizer": {"lr": 1e-3}}
FAST = {"precision": "bf16", "compile": True}


MASKED = {"model": MODEL | {"window": 32}, "compile": True, "activation_checkpointing": True}


@pytest.mark.parametrize(
    ("settings", "tolerance"),
    [
        (FAST, 0.03),
        ({}, 1e-3),
        (MASKED, 1e-3),
        (MASKED | FAST | {"document_masks": True}, 0.03),
    ],
    ids=["causal-bf16", "causal-fp32", "window-fp32", "documents-bf16"],
)
def test_the_gpu_follows_fp32_on_the_cpu(lab, settings, tolerance):
    # More tokens than one chunk of the loss.
    batch = {"batch_size": 40, "micro_batch_size": 40}
    rows, results = torch.randint(VOCABULARY, (40, RUN["sequence_length"] + 1)), []
    for device, mode in (("cpu", {"precision": "fp32", "compile": False}), ("cuda", {})):
        plan = train.plan_run(lab.file(**RUN | batch | settings | mode))
        engine = start_engine(plan, Ranks(torch.device(device)))
        steps = [figure for _ in range(3) for figure in engine.step(rows, 1e-3)]
        results.append([*steps, engine.summed_loss(rows[:, :-1], rows[:, 1:])])
    assert results[1] == pytest.approx(results[0], rel=tolerance)


def test_a_muon_run_learns_resumes_and_exports(lab):
    settings = RUN | FAST | {"optimizer": {"name": "muon", "lr": 3e-3}}
    lab.train("whole", **settings)
    lab.train(watcher=StopAfter(9), **settings)
    trained = lab.train(**settings)
    assert lab.series("loss") == pytest.approx(lab.series("loss", "whole"), abs=0.03)
    ids = torch.tensor(lab.sections["press"][0])[None]
    loss = AutoModelForCausalLM.from_pretrained(trained.model)(ids, labels=ids).loss
    assert loss < lab.series("loss")[0] - 1


@pytest.mark.parametrize(
    "layout",
    [
        {"engine": "nanotron"},
        {"parallel": {"dp": 2}, "compile": True},
        {"parallel": {"dp": 1, "tp": 2}},
        {"parallel": {"dp": 1, "pp": 2}},
    ],
    ids=["nanotron", "fsdp", "tp", "pp"],
)
def test_a_layout_follows_one_gpu(lab, layout):
    if "parallel" in layout and torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    if "compile" not in layout and not find_spec("nanotron"):
        pytest.skip("needs nanotron")
    lab.train("single", **RUN, precision="bf16")
    lab.train(**RUN, precision="bf16", **layout)
    assert lab.series("loss") == pytest.approx(lab.series("loss", "single"), abs=0.05)
