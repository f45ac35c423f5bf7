"""A real Slurm of two nodes, both on this machine's loopback. It needs root, as slurmd does."""

import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import pytest
from runs import wait_until

needs_slurm = pytest.mark.skipif(
    not shutil.which("slurmd") or os.geteuid() != 0, reason="needs slurmd and root"
)
NODES = ("n1", "n2")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _configuration(folder):
    host = socket.gethostname().partition(".")[0]
    nodes = "\n".join(
        f"NodeName={name} NodeHostname={host} NodeAddr=127.0.0.1 Port={free_port()} CPUs=8 "
        "RealMemory=16000"
        for name in NODES
    )
    return f"""
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={free_port()}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
{nodes}
PartitionName=main Nodes=ALL Default=YES State=UP
"""


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


@contextmanager
def slurm_cluster(folder):
    (folder / "slurm.conf").write_text(_configuration(folder))
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        log = stack.enter_context((folder / "daemons.log").open("w"))
        for command in (["slurmctld"], *(["slurmd", "-N", name] for name in NODES)):
            daemon = stack.enter_context(subprocess.Popen([*command, "-D"], stdout=log, stderr=log))
            stack.callback(daemon.terminate)
        wait_until(lambda: ask("sinfo", "-hN", "-o%t").split() == ["idle"] * len(NODES), 60)
        stack.callback(wait_until, lambda: not ask("squeue", "-h"), 90)
        stack.callback(ask, "scancel", "--partition=main")
        yield
