"""`corpora train`."""

import signal

import click

from corpora.cli.options import as_json, slurm_nodes
from corpora.errors import require_extra


@click.command()
@click.argument("run_file", metavar="RUN")
@click.option("--out", metavar="DIR", help="The run's folder; needed except with --dry-run.")
@click.option("--dry-run", is_flag=True, help="Check the run and print its plan; start nothing.")
@click.option("--slurm", is_flag=True, help="Submit it as a job that requeues itself.")
@click.option("--tensorboard", is_flag=True, help="Write TensorBoard events too.")
@click.option(
    "--allow-changes", is_flag=True, help="Resume with another length, schedule or learning rate."
)
@slurm_nodes
@as_json
def train(
    run_file: str,
    out: str | None,
    dry_run: bool,
    slurm: bool,
    tensorboard: bool,
    allow_changes: bool,
    slurm_nodes: int | None,
    as_json: bool,
) -> None:
    """Pretrain a model on a corpus, or resume, or submit to Slurm.

    \b
    Example:
      corpora train pipelines/demo-train.yaml --out out/demo-train
    """
    if out is None and not dry_run:
        raise click.UsageError("Missing option '--out'.")
    from corpora.cli.display import print_json
    from train.run import Run

    run = Run.load(run_file)
    run.tensorboard |= tensorboard
    require_extra("train", "torch", "safetensors", "matplotlib")
    from train import display, job
    from train.plan import plan_run
    from train.slurm import plan_job, submit_run

    if dry_run or out is None:
        plan = plan_job(run) if slurm else plan_run(run)
        (print_json if as_json else display.print_plan)(plan)
    elif slurm:
        submitted = submit_run(run, out, allow_changes=allow_changes)
        (print_json if as_json else display.print_submitted)(submitted)
    else:
        with display.watching() as watcher:
            trained = job.train_model(
                run, out, allow_changes=allow_changes, watcher=watcher, slurm_nodes=slurm_nodes
            )
        (print_json if as_json else display.print_trained)(trained)
        if trained.model is None:
            raise SystemExit(128 + (trained.signal or signal.SIGTERM))
