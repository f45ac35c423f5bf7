"""The corpus's tokenizer: loaded from a file or a hub, or trained on a balanced sample."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from corpora.compiled import Array
from corpora.disk import checksum
from corpora.engine.workshop import Workshop
from corpora.errors import InputError, suggestion
from corpora.hub import hub_file
from corpora.recipe.model import Recipe
from corpora.store.catalog import Catalog, shuffled

FILENAME = "tokenizer.json"
DEFAULT_EOS = "<|endoftext|>"
_USUAL_EOS = ("</s>", DEFAULT_EOS, "<|end_of_text|>", "<eos>", "[EOS]", "<EOS>", "[SEP]")
SAMPLE_BYTES_PER_ENTRY = 2000
MAX_SAMPLE_BYTES = 256 << 20


@dataclass(frozen=True)
class SavedTokenizer:
    """A tokenizer file without truncation or padding, and the token that ends a document."""

    path: Path
    eos: str
    eos_id: int
    vocabulary: int

    @property
    def token_bytes(self) -> int:
        """Bytes for each id in the token files."""
        return 2 if self.vocabulary <= 1 << 16 else 4


def load_tokenizer(workshop: Workshop, recipe: Recipe, name: str) -> SavedTokenizer:
    """The tokenizer that the recipe names."""
    local = recipe.resolve(name)
    path = local / FILENAME if local.is_dir() else local
    config: Path | None = path.with_name("tokenizer_config.json")
    if not path.is_file():
        if path.suffix == ".json" and not name.startswith("hf://"):
            raise InputError(f"tokenizer: there is no file {path}. Correct the path.")
        repository, config = name.removeprefix("hf://").removesuffix(f"/{FILENAME}"), None
        path = hub_file(repository, FILENAME)
        with suppress(InputError):
            config = hub_file(repository, "tokenizer_config.json")
    try:
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # tokenizers raises nothing more specific.
        raise InputError(f"{path}: not a Hugging Face tokenizer.json ({error}).") from None
    eos = recipe.tokenizer.eos
    if eos and tokenizer.token_to_id(eos) is None:
        specials = [token.content for token in tokenizer.get_added_tokens_decoder().values()]
        raise InputError(f"tokenizer.eos: {path} has no token '{eos}'. {suggestion(eos, specials)}")
    known = (eos, _configured_eos(config), *_USUAL_EOS)
    eos = next((t for t in known if t and tokenizer.token_to_id(t) is not None), DEFAULT_EOS)
    key = (checksum(path), eos)
    task = workshop.task("load tokenizer", key, partial(_save, tokenizer, eos), 1)
    return SavedTokenizer(task.folder / FILENAME, eos, *workshop.run_here(task))


def _configured_eos(config: Path | None) -> str | None:
    if config is None or not config.is_file():
        return None
    try:
        eos = json.loads(config.read_bytes()).get("eos_token")
    except (ValueError, AttributeError):
        raise InputError(f"{config}: not a JSON object. Mend or remove it.") from None
    return str(eos["content"] if isinstance(eos, dict) else eos) if eos else None


def _save(tokenizer: Tokenizer, eos: str, folder: Path) -> tuple[int, int]:
    tokenizer.no_truncation()
    tokenizer.no_padding()
    if getattr(tokenizer.model, "dropout", None):
        tokenizer.model.dropout = None
    tokenizer.add_special_tokens([eos])
    (folder / FILENAME).write_text(tokenizer.to_str(), encoding="utf-8")
    ids = tokenizer.get_vocab()
    return ids[eos], max(ids.values()) + 1


def train_tokenizer(
    workshop: Workshop, recipe: Recipe, vocabulary: int, catalog: Catalog, eligible: Array
) -> SavedTokenizer:
    """A byte-level BPE, trained on eligible documents in the design's proportions."""
    lengths = balanced_sample(recipe, catalog, eligible, sample_budget(vocabulary))
    eos = recipe.tokenizer.eos or DEFAULT_EOS
    # The key is the sample's content, so that a change elsewhere does not train it again.
    key = (vocabulary, eos, catalog.rows["text"][lengths > 0], lengths[lengths > 0])
    work = partial(_train, catalog, lengths, vocabulary, eos)
    task = workshop.task("train tokenizer", key, work, int(lengths.sum()))
    return SavedTokenizer(task.folder / FILENAME, eos, *workshop.run_here(task))


def sample_budget(vocabulary: int) -> int:
    return min(vocabulary * SAMPLE_BYTES_PER_ENTRY, MAX_SAMPLE_BYTES)


def balanced_sample(recipe: Recipe, catalog: Catalog, eligible: Array, budget: int) -> Array:
    """How many bytes to take from the start of each document."""
    rows = catalog.rows
    queue = np.flatnonzero(eligible).astype(np.uint32)
    queue = queue[np.argsort(shuffled(rows["text"][queue], recipe.seed, "tokenizer"))]
    parts = [
        (queue[rows["section"][queue] == number], share / 100, recipe.repeat_limit(section))
        for number, (section, share) in enumerate(recipe.design.items())
        if share
    ] or [(queue, 1, 1)]
    # The sample is as large as the scarcest section allows, like the corpus itself.
    size = min(budget, *(catalog.text_bytes(own) * times / share for own, share, times in parts))
    lengths = np.zeros(len(catalog), np.uint32)
    for own, share, _ in parts:
        sizes = rows["bytes"][own].astype(np.int64)
        lengths[own] = (round(size * share) - (np.cumsum(sizes) - sizes)).clip(0, sizes)
    return lengths


def _train(
    catalog: Catalog, lengths: Array, vocabulary: int, eos: str, folder: Path
) -> tuple[int, int]:
    def texts() -> Iterator[str]:
        for scan, span in catalog.spans():
            for rows, part in scan.chosen(lengths[span] > 0):
                wanted = lengths[span][part]
                for text, length in zip(rows["text"], wanted[wanted > 0].tolist(), strict=True):
                    # Short stretches keep the trainer's memory and time per word bounded.
                    for start in range(0, length, 1 << 13):
                        stretch = text.as_buffer()[start : min(start + (1 << 13), length)]
                        yield stretch.to_pybytes().decode(errors="ignore")

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=vocabulary,
        special_tokens=[eos],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts(), trainer)
    return _save(tokenizer, eos, folder)
