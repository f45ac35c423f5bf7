"""Batched sampling in which each text has its own random draws, whatever batch it is in."""

import inspect
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from corpora.engine.fingerprint import fingerprint
from corpora.errors import CorporaError, InputError
from corpora.progress import Progress
from corpora.tables import replaceable, write_table
from judge.cache import Cache
from judge.models import Model, common_language, context_length, find_models, opening_ids
from judge.writing.prompts import Generation, Prompt, load_prompts
from judge.writing.texts import COLUMNS, Text


def generate_texts(
    models: Sequence[str | os.PathLike[str] | Model],
    out: str | Path,
    settings: Generation | None = None,
    *,
    folder: Path = Path(),
    progress: Progress | None = None,
) -> list[Text]:
    """Have each model continue each prompt, and write the table `out`. A rerun resumes.

    A file of prompts is looked for in `folder`. Raises `InputError`.
    """
    settings, progress = settings or Generation(), progress or Progress()
    path, found = replaceable(out, COLUMNS)[0], find_models(models)
    chosen = load_prompts(settings.prompts, folder, common_language(found))
    wanted = [(p, n) for p in chosen.prompts for n in range(settings.samples or chosen.samples)]
    cache, texts = Cache.beside(path), []
    sampling = settings.model_dump(include={"max_tokens", "temperature", "top_p"})
    for model in found:
        seeds = [fingerprint(settings.seed, model.seed, prompt.task, n) for prompt, n in wanted]
        jobs = {
            fingerprint(model.fingerprint, sampling, prompt.opening, seed): (prompt, seed)
            for (prompt, _), seed in zip(wanted, seeds, strict=True)
        }
        if pending := [key for key in jobs if key not in cache]:
            progress.count(f"generate: {model.label}", len(pending))
            writer = _Writer(model, settings)
            for start in range(0, len(pending), settings.batch_size):
                keys = pending[start : start + settings.batch_size]
                for key, text in zip(keys, writer.write([jobs[k] for k in keys]), strict=True):
                    cache[key] = text
                progress.advance(len(keys))
            del writer
        seed = None if model.seed is None else str(model.seed)
        texts += [
            Text(
                model.name,
                seed,
                p.task,
                str(n),
                chosen.language,
                p.description,
                p.opening,
                cache[k],
            )
            for (p, n), k in zip(wanted, jobs, strict=True)
        ]
    write_table(path, [asdict(text) for text in texts])
    return texts


def draw(logits: Any, uniforms: Any, temperature: float, top_p: float) -> Any:
    """One token for each row, by inverting the distribution at that row's uniform number."""
    import torch

    if temperature < 1e-4:
        return logits.argmax(-1)
    chances = (logits.float() / temperature).softmax(-1)
    if top_p < 1:
        # Sorting values alone is far quicker in numpy than in torch on a CPU.
        rising = (
            chances.sort().values if chances.is_cuda else torch.from_numpy(np.sort(chances.numpy()))
        )
        left_out = (rising.cumsum(-1) <= 1 - top_p).sum(-1, keepdim=True)
        least = rising.gather(-1, left_out.clamp(max=rising.shape[-1] - 1))
        chances = chances * (chances >= least)
    running = chances.cumsum(-1)
    return torch.searchsorted(running, running[:, -1:] * (1 - uniforms[:, None]))[:, 0]


class _Writer:
    def __init__(self, model: Model, settings: Generation) -> None:
        self._model, self._settings = model, settings
        self._network, self._tokenizer = model.load()
        ends = self._network.generation_config.eos_token_id
        ends = {*(ends if isinstance(ends, list) else [ends]), self._tokenizer.eos_token_id}
        self._ends = sorted(ends - {None})

    def write(self, jobs: list[tuple[Prompt, str]]) -> list[str]:
        import torch

        openings = [opening_ids(self._tokenizer, prompt.opening) for prompt, _ in jobs]
        width, most = max(map(len, openings)), self._settings.max_tokens
        if width + most > (context := context_length(self._network)):
            raise InputError(
                f"{self._model.label} reads {context} tokens, and a prompt takes {width}. "
                "Lower max_tokens, or shorten the prompts."
            )
        draws = [np.random.default_rng(int(seed, 16)).random(most, np.float32) for _, seed in jobs]
        try:
            with torch.inference_mode():
                written = self._continue(openings, torch.from_numpy(np.stack(draws)))
        except torch.OutOfMemoryError:
            raise CorporaError("The GPU ran out of memory. Lower the batch size.") from None
        return [self._decoded(*pair) for pair in zip(openings, written, strict=True)]

    def _continue(self, openings: list[list[int]], uniforms: Any) -> list[list[int]]:
        import torch
        from transformers import StaticCache

        settings, device = self._settings, self._network.device
        rows, width = len(openings), max(map(len, openings))
        inputs = torch.tensor([[0] * (width - len(ids)) + ids for ids in openings], device=device)
        places = torch.arange(width + settings.max_tokens, device=device)
        positions = places - torch.tensor([[width - len(ids)] for ids in openings], device=device)
        seen, positions, uniforms = positions >= 0, positions.clamp(min=0), uniforms.to(device)
        # transformers is renaming this argument.
        renamed = "cache" in inspect.signature(self._network.forward).parameters
        memory = {
            "cache" if renamed else "past_key_values": StaticCache(
                self._network.config, len(places)
            )
        }
        ends, ended = torch.tensor(self._ends, device=device), inputs.new_zeros(rows).bool()
        written = []
        for step in range(settings.max_tokens):
            stop = width + step
            logits = self._network(
                inputs,
                attention_mask=seen[:, :stop],
                position_ids=positions[:, stop - inputs.shape[1] : stop],
                use_cache=True,
                logits_to_keep=1,
                **memory,
            ).logits[:, -1]
            tokens = draw(logits, uniforms[:, step], settings.temperature, settings.top_p)
            ended |= torch.isin(tokens, ends)
            written.append(tokens.masked_fill(ended, -1))
            inputs = tokens[:, None]
            if ended.all():
                break
        return [[token for token in row if token >= 0] for row in torch.stack(written, 1).tolist()]

    def _decoded(self, opening: list[int], written: list[int]) -> str:
        """Decoded after its opening, since some tokenizers treat a text's first token apart."""
        before, whole = (self._tokenizer.decode(ids, True) for ids in (opening, opening + written))
        return str(whole[len(os.path.commonprefix([before, whole])) :].strip())
