"""Pretrain a Minerva-shaped model on a built corpus.

import train
train.train_model("run.yaml", "out/run")
"""

from typing import TYPE_CHECKING

from corpora.lazy import lazy_names

if TYPE_CHECKING:
    from train.job import Trained as Trained
    from train.job import Watcher as Watcher
    from train.job import train_model as train_model
    from train.plan import Plan as Plan
    from train.plan import plan_run as plan_run
    from train.run import Run as Run
    from train.slurm import submit_run as submit_run

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "job": ["Trained", "Watcher", "train_model"],
        "plan": ["Plan", "plan_run"],
        "run": ["Run"],
        "slurm": ["submit_run"],
    },
)
