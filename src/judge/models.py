"""The models under test: a run's folder, a Hugging Face folder, or a hub name."""

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from corpora.disk import checksum
from corpora.engine.fingerprint import fingerprint
from corpora.errors import InputError
from corpora.hub import hub_file
from corpora.recipe.languages import named_language

_DECISIVE_ENDINGS = (".json", ".safetensors", ".bin", ".model", ".txt")


@dataclass(frozen=True)
class Model:
    name: str
    """What tables call it. Models that differ only in their training seed share a name."""
    source: str
    seed: int | None = None

    @classmethod
    def find(cls, given: "str | os.PathLike[str] | Model", folder: Path = Path()) -> "Model":
        """`given` may start with `NAME=`. Raises `InputError`."""
        if isinstance(given, Model):
            return given
        name, text = "", str(given)
        if "=" in text and not (folder / text).exists():
            name, _, text = text.partition("=")
        path = (folder / os.path.expanduser(text)).resolve()
        for place in (path, path / "model"):
            if (place / "config.json").is_file():
                return cls(
                    name or (place.parent if place.name == "model" else place).name, str(place)
                )
        if path.exists() or text.startswith((".", "/", "~")) or text.count("/") > 1:
            raise InputError(
                f"{text} holds no model: there is no config.json in it or in its model/. Name a "
                "finished run, a Hugging Face model's folder, or a hub name."
            )
        hub_file(text, "config.json")
        return cls(name or text.rpartition("/")[2], text)

    @property
    def label(self) -> str:
        return self.name if self.seed is None else f"{self.name}, seed {self.seed}"

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the weights, configuration or tokenizer."""
        if not (path := Path(self.source)).is_absolute():
            return fingerprint(self.source, hub_file(self.source, "config.json").parent.name)
        files = sorted(file for file in path.iterdir() if file.suffix in _DECISIVE_ENDINGS)
        return fingerprint([checksum(file) for file in files])

    @property
    def language(self) -> str | None:
        """The only one that the card in its folder names, as a run's does."""
        from huggingface_hub import metadata_load

        with suppress(OSError, ValueError, yaml.YAMLError):
            named = (metadata_load(Path(self.source, "README.md")) or {}).get("language")
            (only,) = named if isinstance(named, list) else [named]
            return named_language(only)
        return None

    def load(self, dtype: str | None = None) -> tuple[Any, Any]:
        """The network, on a GPU if there is one, and its tokenizer."""
        import torch
        import transformers

        transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        on_gpu = torch.cuda.is_available()
        dtype = dtype or ("bfloat16" if on_gpu and torch.cuda.is_bf16_supported() else "float32")
        name, _, revision = (
            (self.source, "", "") if os.path.isabs(self.source) else self.source.partition("@")
        )
        options: dict[str, Any] = {"revision": revision or None, "trust_remote_code": False}
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
            network: Any = transformers.AutoModelForCausalLM.from_pretrained(
                name, dtype=dtype, **options
            )
        except Exception as error:  # transformers and its file formats share no base class.
            cause = str(error).strip().partition("\n")[0]
            raise InputError(
                f"{self.source}: transformers cannot load it as a causal language model ({cause}). "
                "Check that its files are whole."
            ) from None
        return network.to("cuda" if on_gpu else "cpu").eval(), tokenizer


def find_models(given: Iterable["str | os.PathLike[str] | Model"]) -> list[Model]:
    if not (models := [Model.find(model) for model in given]):
        raise InputError("Name at least one model.")
    label, uses = Counter(model.label for model in models).most_common(1)[0]
    if uses > 1:
        raise InputError(f"{uses} models would be called '{label}'. Name each, as NAME=PATH.")
    return models


def common_language(models: Iterable[Model]) -> str:
    """That of the models which name one; the paper's if none does, or they differ."""
    named = {model.language for model in models} - {None}
    return str(named.pop()) if len(named) == 1 else "it"


def opening_ids(tokenizer: Any, text: str) -> list[int]:
    """A text as the start of a document. A special token that is written in it stays text."""
    start = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
    return [start, *tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)]


def context_length(network: Any) -> int:
    return int(getattr(network.config, "max_position_embeddings", None) or 1 << 20)
