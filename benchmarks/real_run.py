"""A run of about 20 minutes on one core, on the Italian test data.

    OMP_NUM_THREADS=1 python benchmarks/real_run.py

It leaves the run in benchmarks/.cache/real-run, and its curve in docs/.
"""

import shutil

from italian import CACHE
from time_to_loss import FAST
from training import italian_corpus, timed_run

RUN = {"model": "mini", "sequence_length": 256, "batch_size": 16, "steps": 1200}
RUN |= {"optimizer": FAST["optimizer"] | {"lr": 4e-3}, "schedule": FAST["schedule"]}

if __name__ == "__main__":
    timed = timed_run(RUN | {"corpus": str(italian_corpus())}, keep=CACHE / "real-run")
    shutil.copy(CACHE / "real-run" / "loss.png", CACHE.parents[1] / "docs" / "real-run.png")
    last, rate = timed.metrics[-1], timed.median("tokens_per_second")
    print(f"{timed.wall / 60:.1f} minutes, {last['tokens']:,} tokens, {rate:,.0f} a second\n")
    print("| section | held-out tokens | loss | bits per byte |\n|---|--:|--:|--:|")
    for name, row in last["sections"].items():
        print(f"| {name} | {row['tokens']:,} | {row['loss']:.3f} | {row['bits_per_byte']:.3f} |")
    print(f"| by share | | {last['heldout_loss']:.3f} | {last['bits_per_byte']:.3f} |")
