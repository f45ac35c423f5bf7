import json
import subprocess
import sys

import jsonschema
import pytest
import torch
import yaml
from runs import SHAPE
from samples import ROOT, corpora
from toy_corpus import learnable, write_corpus
from transformers.optimization import get_cosine_with_min_lr_schedule_with_warmup

import train
from train.hardware import Hardware
from train.layout import stage_layers
from train.run import Schedule
from train.schemas import schemas
from train.shape import Shape, preset


def gpus(count=8, gigabytes=80, nodes=1):
    return Hardware(
        device="cuda", name="GPU", nodes=nodes, gpus=count, memory=gigabytes * 1e9, native_bf16=True
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"modle": "tiny"}, "Did you mean 'model'?"),
        ({"model": "minerva-350"}, "Did you mean 'minerva-350m'?"),
        ({"model": SHAPE | {"heads": 3}}, "hidden must be a multiple of 6"),
        ({"epochs": 2}, "steps and epochs each set"),
        ({"schedule": {"warmup": 0.02}}, "such as 2%"),
        ({"sequence_length": 20_000}, "raise model.context"),
        ({"corpus": "nowhere"}, "not a finished corpus"),
        ({"parallel": {"dp": 3}}, "multiple of 3"),
        ({"micro_batch_size": 3}, "multiple of 3"),
        ({"parallel": {"tp": 4}}, "tp 4 must divide the model's kv_heads (2)"),
        ({"parallel": {"pp": 3}}, "more than the model's 2 layers"),
        ({"model": "tiny", "parallel": {"pp": 4}, "batch_size": 2}, "Raise batch_size to 3"),
        ({"parallel": {"tp": 2}, "engine": "torch"}, "Set `engine: nanotron`"),
        ({"parallel": {"tp": 2}, "sequence_length": 4096}, "Lower sequence_length to 2048"),
        ({"parallel": {"pp": 2}, "optimizer": "muon"}, "Set `optimizer: adamw`"),
        ({"engine": "nanotron", "document_masks": True}, "no document masks"),
        ({"model": {"preset": "minerva-1b", "layers": 1000}}, "A rank needs about"),
        ({"slurm": {"partition": "a\nrm x"}}, "one line"),
        ({"slurm": {"partition": "a", "time": "4h"}}, "not a Slurm time"),
    ],
)
def test_what_cannot_run_is_refused_before_anything_starts(lab, settings, message):
    result = corpora("train", lab.file(**settings), "--out", lab.folder / "out")
    assert result.exit_code == 2
    assert message in result.stderr
    assert not (lab.folder / "out").exists()


def test_a_dry_run_reports_and_writes_nothing(lab):
    path = lab.file(model="Minerva-350M", steps=None, epochs=3)
    plan = json.loads(corpora("train", path, "--dry-run", "--json").stdout)
    epoch = sum(len(ids) + 1 for documents in lab.sections.values() for ids in documents)
    assert plan["steps"] == -(-3 * epoch // 128)
    assert plan["sections"]["legal"]["passes"] == pytest.approx(plan["steps"] * 128 / epoch)
    text = corpora("train", path, "--out", lab.folder / "out", "--dry-run").stdout
    assert all(part in text for part in ("351,573,120", "passes", "GB a device"))
    assert not (lab.folder / "out").exists()


def test_repeats_count_as_passes(lab):
    documents = learnable(0, 4, 64)
    write_corpus(lab.folder / "twice", {"a": documents, "b": documents}, repeats={"b": [2] * 4})
    plan = train.plan_run(lab.file(corpus="twice"))
    assert plan.sections["b"].passes == pytest.approx(2 * plan.sections["a"].passes)


@pytest.mark.parametrize("name", ["minerva-350m", "minerva-1b", "minerva-350m-fast"])
def test_the_shipped_runs_fit_their_nodes(tmp_path, name):
    write_corpus(tmp_path, {"a": learnable(0, 4, 64)}, vocabulary=32768)
    settings = yaml.safe_load((ROOT / "pipelines" / f"{name}.yaml").read_text())
    jsonschema.validate(settings, schemas()["run"])
    run = train.Run.parse(settings | {"corpus": str(tmp_path)})
    plan = train.plan_run(run, Hardware.requested(run.slurm))
    assert not plan.obstacles
    assert plan.steps * run.step_tokens == pytest.approx(11.6e9, rel=1e-3)
    assert "fast" in name or (plan.steps, run.step_tokens) == (2766, 4_194_304)


def test_the_device_decides_replicas_precision_and_micro_batches(lab):
    big = {"model": "minerva-1b", "sequence_length": 2048, "batch_size": 512, "precision": "auto"}
    run = lab.file(**big, parallel={})
    roomy, tight, single = (train.plan_run(run, h) for h in (gpus(), gpus(8, 7), gpus(1, 8)))
    assert (roomy.layout.dp, roomy.precision, roomy.activation_checkpointing) == (8, "bf16", False)
    assert roomy.micro_batch_size >= 8
    assert tight.activation_checkpointing and not tight.keep_gathered and not tight.obstacles
    assert "A rank needs about" in single.obstacles[0]
    assert (
        "16 ranks need as many"
        in train.plan_run(lab.file(**big, parallel={"dp": 16}), gpus()).obstacles[0]
    )


@pytest.mark.parametrize("vocabulary", [64, 32768, 250_000])
def test_every_pipeline_stage_gets_a_layer(vocabulary):
    for pp in range(1, 17):
        stages = stage_layers(Shape(**preset("minerva-350m")), vocabulary, pp)
        assert (len(stages), sum(stages)) == (pp, 16)
        assert min(stages) >= 1


def test_the_cosine_schedule_is_transformers():
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1)
    theirs = get_cosine_with_min_lr_schedule_with_warmup(optimizer, 4, 200, min_lr_rate=0.1)
    ours = [Schedule().factor(step, 200) for step in range(1, 201)]
    # Theirs wastes its first step at a rate of zero.
    assert ours[:4] == [0.25, 0.5, 0.75, 1]
    assert ours[4:] == pytest.approx([theirs.lr_lambdas[0](step) for step in range(4, 200)])


def test_warmup_stable_decay():
    schedule = Schedule(name="wsd", warmup="2", decay="30%")
    expected = [0.5, 1, 1, 1, 1, 1, 1, 0.75, 0.5, 0.25]
    assert [schedule.factor(step, 10) for step in range(1, 11)] == expected


def loads(code):
    probe = f"import sys\n{code}\nprint(*{{name.partition('.')[0] for name in sys.modules}})"
    return set(subprocess.check_output([sys.executable, "-c", probe], text=True).split())


def test_training_needs_none_of_the_builds_libraries_and_help_needs_no_torch():
    heavy = {"datatrove", "polars", "pyarrow", "numba", "transformers"}
    assert not loads("import train.job, train.loop, train.cli, train.display") & heavy
    assert "torch" not in loads("import train.corpus, train.order")
    listing = loads("from corpora.cli import main; main(['--help'], standalone_mode=False)")
    assert "train" in listing
    assert not listing & {"torch", "numpy", "pydantic"}
