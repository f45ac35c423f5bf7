"""The program that torchrun starts for each rank: `python -m train.rank RUN_FOLDER`."""

import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

from corpora.errors import CorporaError


def _die_with_the_launcher() -> None:
    """Otherwise a killed command would leave ranks that write to a folder which nobody locks."""
    while os.read(0, 1):
        pass
    os._exit(1)


def main(path: Path) -> None:
    threading.Thread(target=_die_with_the_launcher, daemon=True).start()
    from torch import distributed

    from train.folder import RunFolder
    from train.loop import run_rank
    from train.plan import Plan
    from train.ranks import Ranks
    from train.signals import stop_on_signals

    folder = RunFolder(path)
    plan = Plan.model_validate_json(folder.plan.read_bytes())
    try:
        with stop_on_signals(folder.stop):
            ranks = Ranks.join(plan.hardware.device)
            run_rank(plan, folder, ranks, tell=lambda _: None)
            ranks.wait()
            distributed.destroy_process_group()
    except Exception as error:
        first_line = str(error).strip().partition("\n")[0]
        unexpected = (
            f"Rank {os.environ['RANK']} failed with {type(error).__name__}: {first_line}\n"
            f"See {folder.log}. The same command goes on from the last checkpoint."
        )
        with suppress(OSError), folder.failure.open("x", encoding="utf-8") as file:
            file.write(str(error) if isinstance(error, CorporaError) else unexpected)
        raise


if __name__ == "__main__":
    main(Path(sys.argv[1]))
