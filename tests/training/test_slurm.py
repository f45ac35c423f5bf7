import json
import shlex

import pytest
from runs import wait_until
from samples import corpora
from slurm_cluster import ask, needs_slurm, slurm_cluster


def test_the_job_is_written_even_where_it_cannot_be_submitted(lab, monkeypatch):
    monkeypatch.setenv("PATH", "")
    options = {"account": "my lab", "exclusive": ""}
    slurm = {"partition": "gpu", "nodes": 2, "gpus": 4, "time": "1-12", "options": options}
    out = lab.folder / "a $(run)"
    result = corpora("train", lab.file(slurm=slurm, parallel={}), "--out", out, "--slurm")
    assert result.exit_code == 1 and "no `sbatch`" in result.stderr
    header = (out / "slurm.sh").read_text().splitlines()
    command = next(line for line in header if " -m corpora " in line)
    expected = ["nodes=2", "gpus-per-node=4", "requeue", "signal=B:USR1@600", "exclusive"]
    assert {f"#SBATCH --{line}" for line in (*expected, "account='my lab'")} <= set(header)
    assert shlex.split(command)[-2:] == [str(out), "&"]
    assert corpora("train", out / "slurm.yaml", "--dry-run").exit_code == 0
    assert "needs a `slurm` block" in corpora("train", lab.file(), "--out", out, "--slurm").stderr


@pytest.mark.slow
@needs_slurm
@pytest.mark.parametrize("nodes", [1, 2])
def test_a_job_requeues_itself_and_resumes_after_being_cancelled(lab, tmp_path_factory, nodes):
    settings = {"steps": 10**6, "checkpoint_every": 10**6, "heldout_every": 10**6}
    slurm = {"partition": "main", "nodes": nodes}
    run = lab.file(**settings, parallel={"dp": nodes}, slurm=slurm)

    def submit():
        result = corpora("train", run, "--out", lab.folder / "out", "--slurm", "--json")
        return json.loads(result.stdout)["job"]

    def wait_for_new_steps():
        before = len(lab.metrics())
        wait_until(lambda: len(lab.metrics()) > before)

    with slurm_cluster(tmp_path_factory.mktemp("slurm")):
        job = submit()
        wait_for_new_steps()
        ask("scancel", "--batch", "--signal=USR1", job)  # As when its time is nearly up.
        wait_until(lambda: ask("squeue", "-h", "-o%T") == "PENDING")
        assert lab.checkpoints() == [len(lab.metrics())]
        ask("scontrol", "update", f"JobId={job}", "StartTime=now+3")  # Not in two minutes.
        wait_for_new_steps()
        ask("scancel", job)
        wait_until(lambda: not ask("squeue", "-h"))
        assert lab.checkpoints()[1:] == [len(lab.metrics())]
        submit()
        wait_for_new_steps()
    assert lab.series("step") == list(range(1, len(lab.metrics()) + 1))
    assert (lab.folder / "out/slurm.log").read_text().count("Resuming after step") == 2
