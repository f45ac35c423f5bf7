import json
import shutil
import signal
import subprocess

import pytest
from runs import DEFAULTS, SHAPE, Lab, StopAfter, wait_until
from safetensors.torch import load_file
from samples import corpora

import train
from corpora import CorporaError, InputError
from train.folder import RunFolder

EXACT = ("step", "loss", "lr", "grad_norm", "heldout_loss")


def assert_same_run(lab, left, right):
    for key in EXACT:
        assert lab.series(key, left) == lab.series(key, right)
    ours, theirs = (load_file(lab.folder / o / "model/model.safetensors") for o in (left, right))
    assert all(ours[name].equal(theirs[name]) for name in ours)


def test_case_18_a_killed_run_resumes_exactly(lab):
    assert 1.4 < train.plan_run(lab.file()).epochs < 1.6
    lab.train("whole")
    with lab.start() as process:
        wait_until(lambda: len(lab.metrics()) > 11)
        process.kill()
    assert not (lab.folder / "out/model").exists()
    assert lab.checkpoints()[0] == 10
    result = corpora("train", lab.file(), "--out", lab.folder / "out")
    assert "Resuming after step" in result.stderr
    assert_same_run(lab, "whole", "out")


@pytest.mark.parametrize(
    "settings",
    [{"optimizer": {"name": "muon", "lr": 0.01}, "schedule": "wsd"}, {"precision": "bf16"}],
)
def test_sigterm_saves_and_the_rerun_is_exact(lab, settings):
    lab.train("whole", **settings)
    assert lab.series("loss", "whole")[-1] < lab.series("loss", "whole")[0] - 0.5
    stopped = lab.train(watcher=StopAfter(6), **settings)
    assert (stopped.step, stopped.model, stopped.signal) == (7, None, signal.SIGTERM)
    assert lab.checkpoints() == [7]
    lab.train(**settings)
    assert_same_run(lab, "whole", "out")


@pytest.mark.parametrize("dp", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_the_command_exits_143_after_saving(lab, dp):
    with lab.start(steps=10**6, checkpoint_every=10**6, parallel={"dp": dp}) as process:
        wait_until(lab.metrics)
        process.terminate()
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 143
    assert lab.checkpoints() == [lab.metrics()[-1]["step"]]


def ranks_of(lab):
    found = subprocess.run(["pgrep", "-f", f"train.rank {lab.folder}"], capture_output=True)
    return found.stdout.decode().split()


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["command", "rank"])
def test_no_rank_outlives_a_kill(lab, victim):
    with lab.start(steps=10**6, parallel={"dp": 2}) as process:
        wait_until(lab.metrics)
        assert len(ranks_of(lab)) == 3
        pid = process.pid if victim == "command" else ranks_of(lab)[-1]
        subprocess.run(["kill", "-9", str(pid)], check=True)
        message = process.stderr.read()
    wait_until(lambda: not ranks_of(lab), 30)
    if victim == "rank":
        assert process.returncode == 1
        assert "ranks.log" in message and "Traceback" not in message


def test_what_a_kill_leaves_half_done_is_ignored(lab):
    lab.train("whole")
    lab.train(watcher=StopAfter(4))
    out = lab.folder / "out"
    for partial in ("checkpoints/.00000010.partial", ".model.partial"):
        (out / partial).mkdir()
        (out / partial / "junk").write_text("junk")
    with (out / "metrics.jsonl").open("a") as file:
        file.write('{"step": 6, "loss": 1}\n{"step": 7, "lo')
    lab.train()
    assert_same_run(lab, "whole", "out")
    assert not list(out.rglob("junk"))


def test_old_checkpoints_are_pruned_and_a_finished_run_does_no_work(lab):
    assert not lab.train(checkpoint_every=3).up_to_date
    assert lab.checkpoints() == [18, 20]
    before = lab.metrics()
    assert lab.train(checkpoint_every=7).up_to_date
    shutil.rmtree(lab.folder / "out/model")
    assert (lab.train().model / "model.safetensors").exists()
    shutil.rmtree(lab.folder / "out/checkpoints")
    assert lab.train().up_to_date
    assert lab.metrics() == before


def test_a_changed_corpus_or_tokenizer_is_refused(lab):
    lab.train(watcher=StopAfter(2))
    for name in ("tokenizer.json", "tokens/press/00000.ds"):
        content = (path := lab.folder / "corpus" / name).read_bytes()
        path.write_bytes(content[::-1])
        with pytest.raises(InputError, match=f"{name} is missing, or has changed"):
            lab.train()
        path.write_bytes(content)
    Lab(lab.folder, seed=1)
    with pytest.raises(InputError, match="the corpus or its tokenizer has changed"):
        lab.train(allow_changes=True)
    assert lab.checkpoints() == [3]


def test_a_moved_corpus_and_run_resume(lab):
    lab.train(watcher=StopAfter(2))
    (lab.folder / "corpus").rename(lab.folder / "elsewhere")
    (lab.folder / "out").rename(lab.folder / "moved")
    assert lab.train("moved", corpus="elsewhere").step == 20


def test_changed_settings_are_refused_unless_allowed_and_possible(lab):
    lab.train()
    with pytest.raises(InputError, match=r"steps was 20 and is now 25\n.*--allow-changes"):
        lab.train(steps=25)
    for change in ({"seed": 1}, {"model": SHAPE | {"layers": 3}}, {"optimizer": "muon"}):
        with pytest.raises(InputError, match="different run"):
            lab.train(allow_changes=True, **change)
    with pytest.raises(InputError, match="20 steps or more"):
        lab.train(allow_changes=True, steps=15)
    lab.train(allow_changes=True, steps=25, optimizer={"lr": 0.001})
    assert lab.series("step") == list(range(1, 26))
    assert max(lab.series("lr")[20:]) < 0.001
    assert (lab.folder / "out/model-00000020/model.safetensors").exists()


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_checkpoint(lab):
    lab.train(watcher=StopAfter(4), keep_checkpoints=1)
    with pytest.raises(CorporaError, match=r"is not finite.*00000005, is kept") as failure:
        lab.train(allow_changes=True, optimizer={"lr": 1e30, "weight_decay": 1}, keep_checkpoints=1)
    assert failure.value.exit_code == 1
    assert lab.checkpoints() == [5]
    assert not (lab.folder / "out/model").exists()
    json.loads(json.dumps(lab.metrics(), allow_nan=False))
    lab.train()
    lab.train("whole")
    assert_same_run(lab, "whole", "out")


def test_a_damaged_checkpoint_is_named(lab):
    lab.train(watcher=StopAfter(11))
    folder = lab.folder / "out/checkpoints/00000012"
    next(folder.glob("*.distcp")).write_bytes(b"short")
    with pytest.raises(InputError, match=r"cut short.*delete .*00000012"):
        lab.train()
    shutil.rmtree(folder)
    assert lab.train().step == 20


def test_a_folder_of_other_files_or_of_a_live_run_is_refused(lab):
    with pytest.raises(InputError, match="no run made"):
        lab.train("corpus")
    with RunFolder.claim(lab.folder / "out"), pytest.raises(InputError, match="Another run"):
        lab.train()


def test_micro_batches_and_recomputing_change_nothing(lab):
    lab.train("plain", steps=6)
    lab.train(steps=6, micro_batch_size=DEFAULTS["batch_size"] // 4, activation_checkpointing=True)
    for key in ("loss", "grad_norm", "heldout_loss"):
        assert lab.series(key) == pytest.approx(lab.series(key, "plain"), abs=1e-5)
