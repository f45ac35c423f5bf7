"""Tokens a second of the torch engine, nanotron and transformers' Trainer, on one device.

    python benchmarks/train_speed.py [PRESET:SEQUENCE:BATCH ...]

All get the same shape, batches, micro-batches, precision and AdamW. A rate is the median step's,
after five steps of warm-up.
"""

import statistics
import sys
import tempfile
import time
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import torch
import transformers
from timing import machine
from training import WARM_UP_STEPS, italian_corpus, timed_run

import train
from train.corpus import TokenCorpus
from train.export import transformers_config
from train.hardware import reuse_freed_memory
from train.order import Sequences

STEPS = 20
ON_GPU = torch.cuda.is_available()
CASES = ["minerva-350m:2048:32"] if ON_GPU else ["tiny:256:16", "small:1024:2"]
SDPA = "torch SDPA" + ("" if ON_GPU else ", CPU flash kernel")


class Clock(transformers.TrainerCallback):
    def __init__(self):
        self.times = []

    def on_step_end(self, *_, **__):
        if ON_GPU:
            torch.cuda.synchronize()
        self.times.append(time.perf_counter())


def trainer_rate(plan, compiled):
    run, clock = plan.run, Clock()
    sequences = Sequences(TokenCorpus(Path(plan.corpus)).sections("tokens"), run.sequence_length, 0)
    rows = torch.from_numpy(sequences.read(0, STEPS * run.batch_size))[:, :-1]
    config = transformers.MistralConfig(**transformers_config(plan), use_cache=False)
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            max_steps=STEPS,
            per_device_train_batch_size=plan.micro_batch_size,
            gradient_accumulation_steps=plan.micro_batches,
            bf16=plan.precision == "bf16",
            use_cpu=not ON_GPU,
            torch_compile=compiled,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        data = [{"input_ids": row, "labels": row} for row in rows]
        model = transformers.MistralForCausalLM(config)
        trainer = transformers.Trainer(model, arguments, train_dataset=data, callbacks=[clock])
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    seconds = [after - before for before, after in pairwise(clock.times[WARM_UP_STEPS - 1 :])]
    return run.step_tokens / statistics.median(seconds)


def compare(corpus, case):
    model, length, batch = case.split(":")
    settings = {"corpus": str(corpus), "model": model, "steps": STEPS, "parallel": {"dp": 1}}
    settings |= {"sequence_length": length, "batch_size": batch}
    settings |= {"heldout_every": STEPS, "heldout_tokens": 1}
    plan = train.plan_run(train.Run.parse(settings | {"engine": "nanotron"}))
    settings["micro_batch_size"] = plan.micro_batch_size

    def ours(**more):
        return timed_run(settings | more).median("tokens_per_second")

    flash = ON_GPU and find_spec("flash_attn_2_cuda")
    rates = {
        ("torch engine, compiled", SDPA): ours(compile=True),
        ("torch engine", SDPA): ours(compile=False),
        ("nanotron", "flash-attn" if flash else SDPA): ours(engine="nanotron"),
        ("transformers' Trainer, compiled", SDPA): trainer_rate(plan, compiled=True),
        ("transformers' Trainer", SDPA): trainer_rate(plan, compiled=False),
    }
    print(f"\n{case}, {plan.parameters:,} parameters, {plan.precision}, {plan.hardware.name}\n")
    print("| trainer | attention | tokens/s | the first row's rate over this |\n|---|---|--:|--:|")
    for (name, kernel), rate in rates.items():
        print(f"| {name} | {kernel} | {rate:,.0f} | {next(iter(rates.values())) / rate:.2f} |")


if __name__ == "__main__":
    print(f"{machine()}, torch {torch.__version__}, transformers {transformers.__version__}")
    corpus = italian_corpus()
    reuse_freed_memory()  # Our engines do, so the peer does too.
    for case in sys.argv[1:] or CASES:
        compare(corpus, case)
