"""Times 20 small-batch steps of both Minerva presets, then runs the GPU tests: 8 minutes at most.

    python benchmarks/gpu.py [PRESET ...]

It runs from a checkout without installing it. Beside torch and transformers it needs only
    pip install pydantic pytest matplotlib humanize
Without a GPU, name a small preset to try the script itself.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path[:0] = PATHS = [str(ROOT / "src"), str(ROOT / "tests")]

import torch  # noqa: E402
from toy_corpus import learnable, write_corpus  # noqa: E402

import train  # noqa: E402
from train.corpus import TokenCorpus  # noqa: E402
from train.engines import start_engine  # noqa: E402
from train.hardware import peak_flops  # noqa: E402
from train.order import Sequences  # noqa: E402
from train.ranks import Ranks  # noqa: E402

TARGET_MFU = {"minerva-350m": "45%", "minerva-1b": "50%"}
STEPS, WARM_UP_STEPS, LIMIT_SECONDS = 20, 5, 465
ON_GPU = torch.cuda.is_available()
BATCH = 32 if ON_GPU else 1


def time_steps(corpus, preset):
    settings = {"corpus": str(corpus), "model": preset, "batch_size": BATCH, "steps": STEPS}
    plan = train.plan_run(train.Run.parse(settings | {"parallel": {"dp": 1}}))
    device = torch.device(plan.hardware.device)
    engine = start_engine(plan, Ranks(device))
    sequences = Sequences(TokenCorpus(corpus).sections("tokens"), plan.run.sequence_length, seed=0)
    seconds, losses = [], []
    for step in range(STEPS):
        rows = torch.from_numpy(sequences.read(step * BATCH, (step + 1) * BATCH))
        started = time.perf_counter()
        losses.append(engine.step(rows, plan.lr(step + 1))[0])
        seconds.append(time.perf_counter() - started)
    rate = plan.run.step_tokens / statistics.median(seconds[WARM_UP_STEPS:])
    mfu = rate * plan.flops_per_token / peak_flops(device, plan.dtype)
    peak = f"{torch.cuda.max_memory_allocated() / 1e9:.1f}" if ON_GPU else ""
    return (
        f"| {preset} | {plan.hardware.name} | {engine.attention} | {plan.micro_batch_size} | "
        f"{rate:,.0f} | {mfu:.1%} | {TARGET_MFU.get(preset, '')} | {peak} | "
        f"{plan.memory / 1e9:.1f} | {seconds[0]:.0f} | {losses[0]:.2f} to {losses[-1]:.2f} |"
    )


def main(presets):
    if not ON_GPU and not presets:
        sys.exit("There is no GPU here. To try the script on a CPU: python benchmarks/gpu.py nano")
    deadline = time.monotonic() + LIMIT_SECONDS
    print(
        "| preset | device | attention | micro-batch | tokens/s | MFU | target on an H100 | peak GB"
        " | estimated GB | first step s | loss |\n|---|---|---|--:|--:|--:|--:|--:|--:|--:|---|"
    )
    with tempfile.TemporaryDirectory() as folder:
        documents = learnable(0, 2000, 32768, longest=1500)
        corpus = write_corpus(Path(folder), {"toy": documents}, vocabulary=32768)
        for preset in presets or TARGET_MFU:
            print(time_steps(corpus, preset), flush=True)
            if ON_GPU:
                torch.compiler.reset()
                torch.cuda.empty_cache()
                torch.cuda.reset_peak_memory_stats()
    tests = ROOT / "tests" / "training"
    command = [sys.executable, "-m", "pytest", "-v", "--confcutdir", tests, tests / "test_gpu.py"]
    paths = os.pathsep.join(filter(None, [*PATHS, os.getenv("PYTHONPATH")]))
    try:
        left = deadline - time.monotonic()
        return subprocess.call(command, env=os.environ | {"PYTHONPATH": paths}, timeout=left)
    except subprocess.TimeoutExpired:
        return "The tests did not end within the time limit."


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
