"""Options that several commands have."""

import click

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON alone on stdout.")
workers = click.option(
    "--workers", type=click.IntRange(1), help="Processes, or cluster jobs.  [default: all cores]"
)
# A job's script sets it.
slurm_nodes = click.option("--slurm-nodes", type=int, envvar="CORPORA_SLURM_NODES", hidden=True)
