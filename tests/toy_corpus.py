"""A corpus folder of made-up ids, written with only numpy and tokenizers."""

import hashlib
import json
from urllib.parse import quote

import numpy as np
from tokenizers import Tokenizer, models, pre_tokenizers

EOS = 0
BYTES_PER_TOKEN = 4


def learnable(seed, count, vocabulary, longest=60):
    """Documents in which each id is a small step on from the one before."""
    chooser = np.random.default_rng(seed)
    lengths = chooser.integers(longest // 4, longest, count)
    starts = chooser.integers(vocabulary, size=count)
    return [
        (start + chooser.integers(1, 3, length).cumsum()) % (vocabulary - 1) + 1
        for start, length in zip(starts, lengths, strict=True)
    ]


def write_corpus(folder, sections, heldout=None, repeats=None, vocabulary=64, files=2):
    """`sections` and `heldout` give each section's documents; `repeats`, a number for each."""
    folder.mkdir(parents=True, exist_ok=True)
    words = {"</s>": EOS} | {f"w{number}": number for number in range(1, vocabulary)}
    tokenizer = Tokenizer(models.WordLevel(words, "</s>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(folder / "tokenizer.json"))
    token_bytes = 2 if vocabulary <= 1 << 16 else 4
    for kind, documents_of in (("tokens", sections), ("heldout_tokens", heldout or {})):
        for section, documents in documents_of.items():
            uses = (repeats or {}).get(section) if kind == "tokens" else None
            uses = np.array(uses or [1] * len(documents), "u1")
            (place := folder / kind / quote(section, safe=" ")).mkdir(parents=True, exist_ok=True)
            for number, own in enumerate(np.array_split(range(len(uses)), min(files, len(uses)))):
                ids = [np.append(documents[n], EOS) for n in own]
                np.concatenate(ids).astype(f"<u{token_bytes}").tofile(place / f"{number:05}.ds")
                np.cumsum(list(map(len, ids)), dtype="<u8").tofile(place / f"{number:05}.ds.index")
                uses[own].tofile(place / f"{number:05}.ds.repeats")
    paths = [folder / "tokenizer.json", *sorted(folder.rglob("*.ds*"))]
    checksums = {
        str(path.relative_to(folder)): {
            "bytes": path.stat().st_size,
            "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
        }
        for path in paths
    }
    sizes = {section: sum(map(len, documents)) for section, documents in (heldout or {}).items()}
    row = {"source": "toy", "outcome": "heldout", "reason": None, "documents": 1}
    manifest = {
        "format": "corpora-corpus",
        "format_version": 1,
        "name": "toy",
        "fingerprint": hashlib.sha256(json.dumps(checksums).encode()).hexdigest()[:32],
        "recipe": {"language": {"code": "it"}},
        "tokenizer": {
            "vocabulary": vocabulary,
            "eos": "</s>",
            "eos_id": EOS,
            "token_bytes": token_bytes,
        },
        "counts": [
            row | {"section": s, "tokens": n, "used_tokens": n, "bytes": n * BYTES_PER_TOKEN}
            for s, n in sizes.items()
        ],
        "files": checksums,
        "build_key": "",
        "tolerance": 0.1,
        "losses": [],
        **{key: {} for key in ("rules", "design", "models", "libraries", "sources", "changes")},
    }
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder
