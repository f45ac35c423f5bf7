"""Each layout against one process of the torch engine, and nanotron's known faults."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from runs import VOCABULARY, Lab, StopAfter
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from corpora import InputError

THREE_D = {"parallel": {"dp": 2, "tp": 2, "pp": 2}}
pytestmark = pytest.mark.xdist_group("engines")


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("engines"))
    lab.train("single")
    return lab


def rewound(lab, source, target):
    """A copy of a finished run, as if it had been killed just before step 20's checkpoint."""
    shutil.copytree(lab.folder / source, lab.folder / target)
    shutil.rmtree(lab.folder / target / "model")
    shutil.rmtree(lab.folder / target / "checkpoints/00000020")


def assert_follows(lab, out, reference="single", tolerance=1e-4):
    assert lab.series("step", out) == list(range(1, 21))
    assert lab.series("lr", out) == lab.series("lr", reference)
    for key in ("loss", "grad_norm", "heldout_loss", "bits_per_byte"):
        assert lab.series(key, out) == pytest.approx(lab.series(key, reference), abs=tolerance)


def weights(lab, out):
    return load_file(lab.folder / out / "model/model.safetensors")


def test_fsdp_follows_one_process_and_resumes_on_any_number_of_ranks(shared):
    shared.train("fsdp", parallel={"dp": 2}, micro_batch_size=2)
    assert_follows(shared, "fsdp")
    torch.testing.assert_close(
        weights(shared, "fsdp"), weights(shared, "single"), atol=1e-3, rtol=0
    )
    for source, dp in (("fsdp", 1), ("single", 2)):
        rewound(shared, source, out := f"{source}-then-{dp}")
        shared.train(out, parallel={"dp": dp})
        assert_follows(shared, out)


@pytest.fixture(scope="module")
def nanotron(shared, tmp_path_factory):
    """A run at dp 2 x tp 2 x pp 2, beside a wandb that records being imported."""
    site = tmp_path_factory.mktemp("site")
    (site / "wandb.py").write_text(f"open({str(shared.folder / 'wandb-ran')!r}, 'w')")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(site))
        patch.delenv("CUDA_DEVICE_MAX_CONNECTIONS", raising=False)
        shared.train("3d", **THREE_D)
    return shared


@pytest.mark.slow
def test_nanotron_in_three_dimensions_follows_one_process(nanotron):
    """It also takes the imports, CPU ranks, 1F1B on gloo, padding and synchronous tp to work."""
    assert_follows(nanotron, "3d")
    torch.testing.assert_close(
        weights(nanotron, "3d"), weights(nanotron, "single"), atol=1e-3, rtol=0
    )


@pytest.mark.slow
def test_nanotron_reads_its_checkpoint_and_resumes_at_the_right_rate(nanotron):
    rewound(nanotron, "3d", "resumed")
    nanotron.train("resumed", **THREE_D)
    assert_follows(nanotron, "resumed", reference="3d", tolerance=0)
    assert_follows(nanotron, "resumed")


@pytest.mark.slow
def test_nanotrons_tensor_parallel_shards_differ(nanotron):
    folder = nanotron.folder / "3d/checkpoints/00000020"
    left, right = (torch.load(folder / f"weights-pp0-tp{tp}.pt") for tp in (0, 1))
    assert all(left[name].equal(right[name]) == ("norm" in name) for name in left)


@pytest.mark.slow
def test_nanotron_never_imports_wandb(nanotron):
    assert not (nanotron.folder / "wandb-ran").exists()


@pytest.mark.slow
def test_nanotron_refuses_another_layout_on_resume(nanotron):
    rewound(nanotron, "3d", "relaid")
    with pytest.raises(InputError, match=r"(?s)parallel.dp was 2 and is now 1.*cannot change"):
        nanotron.train("relaid", allow_changes=True, parallel={"dp": 1, "tp": 2, "pp": 2})


@pytest.mark.slow
def test_transformers_gives_nanotrons_logits(nanotron):
    out, inputs = nanotron.folder / "3d", torch.randint(VOCABULARY, (2, 16))
    torch.save(inputs, out / "inputs.pt")
    script = Path(__file__).with_name("engine_logits.py")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=8"]
    subprocess.run([*torchrun, script, out], check=True, capture_output=True)
    ours = torch.cat([torch.load(path) for path in sorted(out.glob("logits-*.pt"))], -1)
    theirs = AutoModelForCausalLM.from_pretrained(out / "model")(inputs).logits
    torch.testing.assert_close(theirs, ours[..., :VOCABULARY], atol=1e-4, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"parallel": {"dp": 2, "pp": 2}},
        {"engine": "nanotron"},
        {"parallel": {"dp": 2}, "activation_checkpointing": True},
    ],
)
def test_bf16_stays_near_fp32_and_resumes_exactly(shared, settings, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    shared.train(first, precision="bf16", **settings)
    assert shared.series("loss", first) == pytest.approx(shared.series("loss", "single"), abs=0.05)
    rewound(shared, first, second)
    shared.train(second, precision="bf16", **settings)
    assert_follows(shared, second, reference=first, tolerance=0)


@pytest.mark.slow
def test_four_stages_without_grouped_heads(lab):
    model = {"layers": 4, "hidden": 8, "intermediate": 8, "heads": 2, "kv_heads": 2}
    lab.train("single", model=model)
    lab.train(model=model, parallel={"pp": 4})
    assert_follows(lab, "out")


@pytest.mark.slow
def test_muon_with_document_masks_moves_from_one_rank_to_three(lab):
    """Three divides neither the matrices' rows nor their number."""
    settings = {"optimizer": {"name": "muon", "lr": 0.01}, "document_masks": True, "batch_size": 6}
    lab.train("single", **settings)
    lab.train(watcher=StopAfter(9), **settings)
    lab.train(parallel={"dp": 3}, **settings)
    assert_follows(lab, "out", tolerance=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("dp", [1, 2])
def test_compiling_changes_nothing(shared, dp):
    shared.train(f"compiled-{dp}", compile=True, parallel={"dp": dp}, micro_batch_size=4)
    assert_follows(shared, f"compiled-{dp}")
