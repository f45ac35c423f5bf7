"""model/: weights, tokenizer and card, as transformers loads them."""

import json
import re
import shutil
from typing import Any

import yaml
from safetensors.torch import save_file
from torch import Tensor

from corpora.errors import CorporaError
from corpora.store.manifest import Manifest
from train.checkpoints import publish, staged
from train.folder import Metrics, RunFolder
from train.plan import Plan
from train.shape import INIT_STD, NORM_EPS, ROPE_BASE


def transformers_config(plan: Plan) -> dict[str, Any]:
    """Each document follows an end marker in training, so that is the start marker too."""
    shape = plan.run.model
    return {
        "architectures": ["MistralForCausalLM"],
        "model_type": "mistral",
        "vocab_size": plan.vocabulary,
        "hidden_size": shape.hidden,
        "intermediate_size": shape.intermediate,
        "num_hidden_layers": shape.layers,
        "num_attention_heads": shape.heads,
        "num_key_value_heads": shape.kv_heads,
        "head_dim": shape.head_size,
        "hidden_act": "silu",
        "sliding_window": shape.window,
        "max_position_embeddings": shape.context,
        "rope_theta": ROPE_BASE,
        "rms_norm_eps": NORM_EPS,
        "initializer_range": INIT_STD,
        "tie_word_embeddings": False,
        "bos_token_id": plan.eos_id,
        "eos_token_id": plan.eos_id,
        "dtype": "float32",
    }


def export_model(
    weights: dict[str, Tensor], plan: Plan, corpus: Manifest, tokenizer: bytes, folder: RunFolder
) -> None:
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise CorporaError("The last step left weights that are not finite. Lower optimizer.lr.")
    target, eos = staged(folder.model), corpus.tokenizer.eos
    target.mkdir()
    files = {
        "config.json": transformers_config(plan),
        "generation_config.json": {f"{k}_token_id": plan.eos_id for k in ("bos", "eos", "pad")},
        # A post-processor would add tokens, such as <s>, that the model has never seen.
        "tokenizer.json": json.loads(tokenizer) | {"post_processor": None},
        "tokenizer_config.json": {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "model_input_names": ["input_ids", "attention_mask"],
            "model_max_length": plan.run.model.context,
            "clean_up_tokenization_spaces": False,
            "padding_side": "left",
            **dict.fromkeys(("bos_token", "eos_token", "pad_token"), eos),
        },
    }
    for name, content in files.items():
        (target / name).write_text(json.dumps(content, indent=1, ensure_ascii=False), "utf-8")
    save_file(weights, target / "model.safetensors", {"format": "pt"})
    shutil.copymode(target / "config.json", target / "model.safetensors")
    last = next(reversed(folder.read_metrics()), {})
    (target / "README.md").write_text(_card(plan, corpus, last), "utf-8")
    publish(folder.model, plan, plan.steps)


def _as_text(name: str) -> str:
    """A name from the user's data, unable to act as Markdown or HTML."""
    return re.sub(r"[^\w .,-]", lambda mark: f"&#{ord(mark[0])};", name)


def _card(plan: Plan, corpus: Manifest, last: Metrics) -> str:
    run, shape, heldout = plan.run, plan.run.model, last.get("sections", {})
    language = corpus.recipe["language"]["code"].split("-")[0]
    header = {"language": [language], "library_name": "transformers"}
    rows = "\n".join(
        f"| {_as_text(name)} | {section.share:.2f}% | {section.passes:.2f} | "
        + (f"{heldout[name]['bits_per_byte']:.4f} |" if name in heldout else "|")
        for name, section in plan.sections.items()
    )
    return f"""---
{yaml.safe_dump(header | {"pipeline_tag": "text-generation"})}---

# A base model trained on {_as_text(corpus.name)}

It continues text, and has had no instruction or safety tuning. Start a prompt with the tokenizer's
`bos_token` to mark the start of a document.

| | |
|---|---|
| corpus fingerprint | `{corpus.fingerprint}` |
| parameters | {plan.parameters:,} |
| shape | Mistral: {shape.layers} layers, width {shape.hidden}, vocabulary {plan.vocabulary:,} |
| training | {plan.steps:,} steps of {run.batch_size} x {run.sequence_length:,} tokens |
| optimizer | {run.optimizer.name}, peak rate {run.optimizer.lr:g}, {run.schedule.name} schedule |
| engine | {plan.layout}, {plan.precision}, seed {run.seed} |

| section | share | passes | held-out bits per byte |
|---|--:|--:|--:|
{rows}

`training.json` has the settings. The licences of the texts are in the corpus's `license` column.
"""
