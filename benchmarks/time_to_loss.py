"""Time to one held-out loss: our recipe against nanotron with AdamW.

    python benchmarks/time_to_loss.py

nanotron trains for a fixed number of steps at each rate of the grid; its best loss is the goal.
Our recipe takes its best rate from the same grid at half the steps. Then whole runs, each with its
own schedule, find the shortest length on a ladder that reaches the goal. The batches are the same.
"""

import yaml
from italian import CACHE
from timing import machine
from training import italian_corpus, timed_run

TARGET_RATIO = 0.5
GRID = [2e-3, 4e-3, 8e-3, 1.6e-2]
STEPS = 400
LADDER = [STEPS * tenths // 20 for tenths in (4, 5, 6, 7, 8, 10, 12, 14, 17, 20)]
COMMON = {"model": "tiny", "sequence_length": 256, "batch_size": 16, "parallel": {"dp": 1}}
COMMON |= {"heldout_every": STEPS, "checkpoint_every": STEPS, "heldout_tokens": 20_000}
FAST = yaml.safe_load((CACHE.parents[1] / "pipelines" / "minerva-350m-fast.yaml").read_text())
RECIPES = {
    "nanotron": {"engine": "nanotron", "optimizer": {"name": "adamw"}, "schedule": "cosine"},
    "ours": {"compile": True, "optimizer": FAST["optimizer"], "schedule": FAST["schedule"]},
}


def main(corpus):
    def run(name, lr, steps):
        settings = COMMON | RECIPES[name] | {"corpus": str(corpus), "steps": steps}
        timed = timed_run(settings | {"optimizer": settings["optimizer"] | {"lr": lr}})
        figures = f"{timed.heldout_loss:.4f} | {timed.stepping:.1f} | {timed.wall:.1f}"
        print(f"| {name} | {lr:g} | {steps} | {figures} |", flush=True)
        return timed

    def best(name, steps):
        runs = {lr: run(name, lr, steps) for lr in GRID}
        return min(runs.items(), key=lambda pair: pair[1].heldout_loss)

    def rate(micro_batch):
        trial = {"corpus": str(corpus), "steps": 15, "heldout_tokens": 1}
        trial |= {"micro_batch_size": micro_batch}
        return timed_run(COMMON | RECIPES["nanotron"] | trial).median("tokens_per_second")

    fastest = RECIPES["nanotron"]["micro_batch_size"] = max([2, 4, 8], key=rate)
    print(f"{machine()}; nanotron is fastest at a micro-batch of {fastest}\n")
    print("| recipe | rate | steps | held-out loss | steps' s | command's s |")
    print("|---|--:|--:|--:|--:|--:|")
    _, goal = best("nanotron", STEPS)
    lr, half = best("ours", STEPS // 2)
    reached = half if half.heldout_loss <= goal.heldout_loss else None
    shorter, longer = [s for s in LADDER if s < STEPS // 2], [s for s in LADDER if s > STEPS // 2]
    going_down = reached is not None
    for steps in reversed(shorter) if going_down else longer:
        timed = run("ours", lr, steps)
        enough = timed.heldout_loss <= goal.heldout_loss
        reached = timed if enough else reached
        if enough != going_down:
            break
    if reached is None:
        print(f"\nOur recipe did not reach {goal.heldout_loss:.4f} in {STEPS} steps.")
        return
    print(
        f"\nWe reach {goal.heldout_loss:.4f} in {len(reached.metrics)} steps: "
        f"{reached.wall / goal.wall:.2f} of nanotron's time for the command, and "
        f"{reached.stepping / goal.stepping:.2f} for the steps. The target is {TARGET_RATIO}."
    )


if __name__ == "__main__":
    main(italian_corpus())
