"""A GGUF judge: one forward pass gives the probabilities of the five scores."""

import hashlib
import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from corpora.engine.fingerprint import fingerprint
from corpora.errors import InputError, require_extra
from corpora.hub import hub_file
from judge.raters.answers import SCORES, Answer, Rater, weighted
from judge.raters.rubrics import Question
from judge.raters.settings import Judge

_SAMPLED_BYTES = 32 << 20


def _find(name: str, folder: Path) -> Path:
    if name.startswith("hf://") and name.count("/") >= 4:
        owner, repository, file = name.removeprefix("hf://").split("/", 2)
        return hub_file(f"{owner}/{repository}", file)
    return folder / os.path.expanduser(name)


def _identity(path: Path) -> str:
    """Its size and both ends: a judge can be 60 GB, and any retraining changes the last weights."""
    try:
        with path.open("rb") as file:
            start, size = file.read(_SAMPLED_BYTES), path.stat().st_size
            file.seek(max(size - _SAMPLED_BYTES, 0))
            ends = hashlib.sha256(start + file.read()).hexdigest()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Name a GGUF file.") from None
    if not start.startswith(b"GGUF"):
        raise InputError(f"{path} is not a GGUF file. Convert or download the model as one.")
    return fingerprint(size, ends)


class GgufRater(Rater):
    def __init__(self, judge: Judge, folder: Path) -> None:
        require_extra("gguf", "llama_cpp")
        self._path, self._context = _find(str(judge.gguf), folder), judge.context
        self.identity = fingerprint(_identity(self._path), judge.context)

    @cached_property
    def _model(self) -> Any:
        import llama_cpp
        import loky

        limit = os.getenv("OMP_NUM_THREADS", "")
        cores = int(limit) if limit.isdecimal() else loky.cpu_count(only_physical_cores=True)
        try:
            return llama_cpp.Llama(
                str(self._path),
                n_ctx=self._context,
                n_gpu_layers=-1,
                flash_attn=True,
                n_threads=cores,
                n_threads_batch=cores,
                verbose=False,
            )
        except (ValueError, RuntimeError):
            raise InputError(
                f"{self._path}: llama.cpp cannot load it. Check that it is whole and fits in "
                "memory, or serve it with llama-server."
            ) from None

    def _special(self, token: int) -> str:
        return str(self._model.detokenize([token], special=True).decode()) if token >= 0 else ""

    @cached_property
    def _template(self) -> Any:
        from llama_cpp.llama_chat_format import Jinja2ChatFormatter

        plain = "{% for message in messages %}{{ message.content }}\n\n{% endfor %}"
        source = self._model.metadata.get("tokenizer.chat_template", plain)
        ends = map(self._special, (self._model.token_eos(), self._model.token_bos()))
        return Jinja2ChatFormatter(source, *ends)

    def prompt(self, question: Question) -> str:
        def rendered(asked: Question) -> str:
            messages = asked._replace(reply="").messages(prefilled=True)
            return str(self._template(messages=messages, enable_thinking=False).prompt)

        try:
            return rendered(question) + question.reply
        except ValueError:  # Some templates have no system role.
            return rendered(question.without_system()._replace(reply="")) + question.reply

    def tokens(self, question: Question) -> tuple[list[int], list[int]]:
        """All that comes before the score, and each score's token there.

        Tokenizers differ on whether the space belongs to the digit, so the five are compared.
        """
        prompt, start = self.prompt(question), self._special(self._model.token_bos())
        prompt += " " * bool(question.reply)
        add_start = not (start and prompt.startswith(start))
        options = [self._model.tokenize(f"{prompt}{n}".encode(), add_start, True) for n in SCORES]
        shared = len(os.path.commonprefix(options))
        return options[0][:shared], [tokens[shared] for tokens in options]

    def answer(self, question: Question) -> Answer:
        import llama_cpp

        model = self._model
        if len(question.user) > 64 * self._context:
            return Answer(missing="too_long")
        context, digits = self.tokens(question)
        if len(context) > self._context:
            return Answer(missing="too_long")
        # What the last question shares with this one is still in the model's memory.
        model.n_tokens = len(
            os.path.commonprefix([model.input_ids[: model.n_tokens].tolist(), context[:-1]])
        )
        if not llama_cpp.llama_memory_seq_rm(
            llama_cpp.llama_get_memory(model.ctx), 0, model.n_tokens, -1
        ):
            model.n_tokens = 0  # A recurrent model cannot forget only its last tokens.
        model.eval(context[model.n_tokens :])
        last = llama_cpp.llama_get_logits_ith(model.ctx, -1)
        logits = np.ctypeslib.as_array(last, (model.n_vocab(),)).astype(np.float64)
        chances = softmax(logits)[digits]
        return weighted(dict(zip(SCORES, chances.tolist(), strict=True)))

    def close(self) -> None:
        if model := vars(self).pop("_model", None):
            model.close()
