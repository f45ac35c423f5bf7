"""Judging beside one free-text chat call for each criterion; generation beside one text at a time.

    python benchmarks/judge_speed.py

Both use SmolLM2-135M-Instruct, and the times include loading it. The judge is its Q8_0 GGUF, on
passages of real Italian. The peer gets the same rubrics, asking for reasons and a score.
"""

import json
import tempfile
import time
from pathlib import Path

import llama_cpp
import torch
from italian import data_folder, records
from smol import SMOL, smol_gguf
from timing import machine
from transformers import AutoModelForCausalLM, AutoTokenizer

import judge
from judge.raters.rubrics import load_rubrics
from judge.writing.prompts import load_prompts
from judge.writing.texts import read_texts

TEXTS, CHARACTERS, NEW_TOKENS = 12, 700, 64
BRIEF, FREE = "Rispondi solo con un numero", "Spiega il tuo giudizio e concludi con un numero"


def seconds(work):
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def judging(folder):
    rows = records(data_folder() / "italian" / "press" / "wikinews.jsonl.zst")[:TEXTS]
    common = {"model": "real", "task": "Un articolo di giornale.", "language": "it"}
    lines = [common | {"sample": n, "text": row["text"][:CHARACTERS]} for n, row in enumerate(rows)]
    (texts := folder / "texts.jsonl").write_text("\n".join(map(json.dumps, lines)))
    model, threads = str(smol_gguf()), torch.get_num_threads()

    def chat():
        llm = llama_cpp.Llama(
            model,
            n_ctx=4096,
            n_threads=threads,
            n_threads_batch=threads,
            n_gpu_layers=-1,
            flash_attn=True,
            verbose=False,
        )
        tokens = 0
        for text in read_texts([texts]):
            for rubric in load_rubrics([], "it"):
                question = rubric.ask(text.assignment, text.text)
                question = question._replace(user=question.user.replace(BRIEF, FREE), reply="")
                reply = llm.create_chat_completion(
                    question.messages(False), temperature=0, max_tokens=256
                )
                tokens += reply["usage"]["completion_tokens"]
        return tokens

    ours, _ = seconds(
        lambda: judge.judge_texts([texts], [judge.Judge(gguf=model)], folder / "r.csv")
    )
    peer, tokens = seconds(chat)
    print(
        f"judging: {ours / TEXTS:.2f} s a text against {peer / TEXTS:.2f} s, with replies of "
        f"{tokens / TEXTS / 3:.0f} tokens: {peer / ours:.1f} times as fast (target 3)"
    )


def generation(folder):
    settings, tokenizer = (
        judge.Generation(samples=16, max_tokens=NEW_TOKENS),
        AutoTokenizer.from_pretrained(SMOL),
    )

    def one_at_a_time():
        device = "cuda" if torch.cuda.is_available() else "cpu"
        model = AutoModelForCausalLM.from_pretrained(
            SMOL, dtype="float32" if device == "cpu" else "auto"
        )
        sampling = {"do_sample": True, "temperature": 0.8, "top_p": 0.95, "top_k": 0}
        for prompt in load_prompts("paper", folder).prompts:
            ids = tokenizer(prompt.opening, return_tensors="pt").to(device)
            written = model.to(device).generate(**ids, max_new_tokens=NEW_TOKENS, **sampling)
            yield tokenizer.decode(
                written[0, ids["input_ids"].shape[1] :], skip_special_tokens=True
            )

    def rate(work):
        taken, texts = seconds(work)
        return sum(len(tokenizer.encode(text)) for text in texts) / taken

    ours = rate(
        lambda: [t.text for t in judge.generate_texts([SMOL], folder / "g.jsonl", settings)]
    )
    peer = rate(lambda: list(one_at_a_time()))
    print(f"generation: {ours:.0f} tokens/s against {peer:.0f}: {ours / peer:.1f} times (target 5)")


if __name__ == "__main__":
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        judging(Path(scratch))
        generation(Path(scratch))
