"""A study of about one CPU-hour on the Italian test data, in benchmarks/.cache/real-study.

    python benchmarks/real_study.py

Most of the crawled pages are flattened or cut, and the web rules would keep 8% of them, so they get
the rules for edited text. They have no section, and count as ephemera.
"""

import json
import sys

import yaml
from italian import CACHE, data_folder, recipe
from smol import smol_gguf

from corpora.cli import main
from corpora.recipe.rules import rule_book

if __name__ == "__main__":
    data, folder = data_folder(), CACHE / "real-study"
    rules = (
        dict.fromkeys(rule_book("it", "web").default, "none") | rule_book("it", "edited").default
    )
    settings = recipe(data / "italian", tokenizer={"train": 4096}, heldout="2%", size="2M")
    web = {"name": "web", "path": str(data / "web"), "section": "ephemera", "kind": "web"}
    settings["sources"].append(web | {"filters": rules})
    fast = yaml.safe_load((CACHE.parents[1] / "pipelines" / "minerva-350m-fast.yaml").read_text())
    run = {"model": "tiny", "sequence_length": 256, "batch_size": 16, "epochs": 1, "compile": True}
    run |= {"optimizer": fast["optimizer"] | {"lr": 8e-3}, "schedule": fast["schedule"]}
    natural = {"design": "natural"}
    study = {
        "name": "CORIS against its controls, on 139 MB of Italian",
        "recipe": "recipe.yaml",
        "run": "run.yaml",
        "arms": {"balanced": {}, "natural": natural, "web": natural | {"sources": ["web"]}},
        "heldout_bytes": 250_000,
        "benchmarks": [str(data / "benchmarks" / "xcopa-it-test.jsonl")],
        "generation": {"samples": 2, "max_tokens": 64},
        "judges": [{"gguf": str(smol_gguf())}],
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in {
        "recipe": settings,
        "run": run | {"heldout_tokens": 4096},
        "study": study,
    }.items():
        (folder / f"{name}.yaml").write_text(json.dumps(content, indent=1))
    main(["study", str(folder / "study.yaml"), "--out", str(folder / "out"), *sys.argv[1:]])
