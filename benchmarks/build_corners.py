"""The build on inputs and settings that could be slow, and each stage beside its floor.

    python benchmarks/build_corners.py

Rates are of one warm process. A floor is the bare library doing the one thing that a stage cannot
do without, on the same text.
"""

import hashlib
import json
import tempfile
import time
from collections import Counter
from pathlib import Path

import fasttext
import gigatoken
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic_core import from_json
from recombined import write_documents
from timing import lid_model, machine
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

import corpora
from corpora.clean.measure import measure

BYTES = 100_000_000
TARGET_FACTOR, TARGET_SHORT = 2, 2500


def seconds(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def metaspace(texts, path):
    tokenizer = Tokenizer(models.BPE(byte_fallback=True, unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    reserved = ["<unk>", "</s>", *(f"<0x{n:02X}>" for n in range(256))]
    trainer = trainers.BpeTrainer(vocab_size=32768, special_tokens=reserved, show_progress=False)
    tokenizer.train_from_iterator(texts[:3000], trainer)
    config = json.loads(tokenizer.to_str())
    path.write_text(json.dumps(config | {"added_tokens": config["added_tokens"][:2]}))
    return str(path)


def floors(scratch, lines, texts):
    column = pa.array(texts, pa.large_string())
    encode = gigatoken.Tokenizer.from_json((scratch / "first/tokenizer.json").read_text()).encode
    identify = fasttext.load_model(str(lid_model())).predict
    windows = [text[len(text) * n // 6 :][:128] for text in texts for n in (1, 3, 5)]
    table, path = pa.table({"text": column}), scratch / "floor.parquet"
    return {
        "survey": ("SHA-256", lambda: [hashlib.sha256(line) for line in lines]),
        "scan": (
            "JSON, fastText on three windows, the kernel of measures",
            lambda: (list(map(from_json, lines)), identify(windows), measure(column)),
        ),
        "count": ("gigatoken", lambda: list(map(encode, texts))),
        "write": ("Parquet with zstd", lambda: pq.write_table(table, path, compression="zstd")),
    }


def main(scratch):
    usual = write_documents(scratch / "usual", BYTES // 5000, 5000)
    lines = [line for path in scratch.glob("usual/*/*") for line in path.read_bytes().splitlines()]
    texts = [from_json(line)["text"] for line in lines]
    language = {"code": "it", "model": str(lid_model())}
    first = {
        "language": language,
        "design": "coris",
        "sources": write_documents(scratch / "few", 3000, 5000),
    }
    corpora.build_corpus(corpora.Recipe.parse(first), scratch / "first", workers=1)
    base = first | {
        "tokenizer": str(scratch / "first/tokenizer.json"),
        "sources": usual,
        "design": "natural",
    }
    corners = {
        "fastText, byte-level BPE, `edited`": {},
        "the default language identifier": {"language": "it"},
        "a Metaspace tokenizer": {"tokenizer": metaspace(texts, scratch / "metaspace.json")},
        "`web`": {"sources": [source | {"kind": "web"} for source in usual]},
        "whole books, of 500 kB": {
            "sources": write_documents(scratch / "books", BYTES // 500_000, 500_000)
        },
        "documents of 300 bytes": {"sources": write_documents(scratch / "short", 100_000, 300)},
    }
    print(f"{machine()}; targets: within {TARGET_FACTOR} times; {TARGET_SHORT} short documents")
    print("| run | MB per CPU-s | documents per CPU-s |")
    for number, (name, settings) in enumerate(corners.items()):
        recipe, out = corpora.Recipe.parse(base | settings), scratch / f"out-{number}"
        used = seconds(lambda recipe=recipe, out=out: corpora.build_corpus(recipe, out, workers=1))
        if not number:
            stages = Counter({"the rest: checks, pages": used})
            for stage in corpora.build_status(out).stages:
                stages.update(
                    {stage.stage: stage.seconds, "the rest: checks, pages": -stage.seconds}
                )
        counts = json.loads((out / "manifest.json").read_bytes())["counts"]
        size, documents = (sum(row[key] for row in counts) for key in ("bytes", "documents"))
        print(f"| {name} | {size / used / 1e6:.1f} | {documents / used:,.0f} |", flush=True)
    print("| stage | s for 100 MB | floor | of |")
    known = floors(scratch, lines, texts)
    for stage, used in stages.items():
        what, work = known.get(stage, ("", None))
        print(f"| {stage} | {used:.2f} | {f'{seconds(work):.2f}' if work else ''} | {what} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
