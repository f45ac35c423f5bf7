"""A judge behind an OpenAI-compatible server: llama-server, vLLM, Ollama or Gemini."""

import math
import os
import random
import re
import threading
import time
from collections import defaultdict
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import openai

from corpora.engine.fingerprint import fingerprint
from corpora.errors import CorporaError, InputError
from judge.raters.answers import SCORES, Answer, Rater, find_score, weighted
from judge.raters.rubrics import Question
from judge.raters.settings import Judge

ATTEMPTS, LONGEST_WAIT, TIMEOUT = 8, 600, 600
_PREFILLED_TOKENS, _BRIEF_TOKENS, _LEAST_THINKING_TOKENS, _THINKING_TOKENS = 4, 24, 512, 8192
_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}
_CONTINUING_SERVERS = ("llamacpp", "vllm")
# What a server may refuse, and how its message then names it. The request works without.
_OPTIONS = {
    "logprobs": "logprobs",
    "seed": "seed",
    "temperature": "temperature",
    "max_tokens": "max_completion_tokens",
    "prefill": "prefill|continue_final_message",
    "system": "system role|developer instruction",
}
_TOO_LONG = r"context[ _](?:size|length|window)|too (?:long|large)|exceeds the max|token count"
_BLOCKED = r"content[ _](?:filter|policy|management)|safety|prohibited"


class _Pace:
    """Spaces all threads' requests, and holds them all back when the server asks."""

    def __init__(self, per_minute: float | None) -> None:
        self._gap, self._next = 60 / per_minute if per_minute else 0, 0.0
        self._lock, self.closed = threading.Lock(), threading.Event()

    def wait(self) -> None:
        while not self.closed.is_set():
            with self._lock:
                if (early := self._next - time.monotonic()) <= 0:
                    self._next = time.monotonic() + self._gap
                    return
            self.closed.wait(early)
        raise CorporaError("Judging was stopped.")

    def pause(self, seconds: float) -> None:
        with self._lock:
            self._next = max(self._next, time.monotonic() + seconds)


def _asked_delay(response: Any) -> float | None:
    """Gemini puts it in the body; others in a header, as seconds or a date."""
    if match := re.search(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"', response.text):
        return float(match[1])
    header = response.headers.get("retry-after", "")
    with suppress(ValueError):
        return float(header)
    with suppress(ValueError):
        return float(parsedate_to_datetime(header).timestamp() - time.time())
    return None


class ServerRater(Rater):
    def __init__(self, judge: Judge) -> None:
        self._judge, self.concurrency = judge, judge.concurrency
        self._key = os.getenv(judge.key_variable, "").strip() if judge.key_variable else ""
        if judge.key_variable and not (
            self._key and self._key.isascii() and self._key.isprintable()
        ):
            raise InputError(f"Set the variable {judge.key_variable} to the key for {judge.url}.")
        # A proxy or a redirect could take a local judge's texts off the machine.
        http = openai.DefaultHttpxClient(
            trust_env=judge.is_remote,
            follow_redirects=False,
            event_hooks={"request": [self._strip]},
        )
        self._client = openai.OpenAI(
            base_url=judge.url,
            api_key=self._key or "none",
            http_client=http,
            max_retries=0,
            timeout=TIMEOUT,
        )
        self._pace, self._answered = _Pace(judge.requests_per_minute), False
        self._options, self._tokens = set(_OPTIONS), _BRIEF_TOKENS
        self._thinking_tokens = _THINKING_TOKENS
        owner, served = self._introduce()
        if owner not in _CONTINUING_SERVERS:
            self._options.discard("prefill")
        self.identity = fingerprint(judge.model, served or judge.url)

    def _strip(self, request: Any) -> None:
        """The client adds headers from OPENAI_* variables, which are meant for another server."""
        for name in set(request.headers) - _HEADERS:
            if not name.startswith("x-stainless-"):  # The client reads these itself.
                del request.headers[name]
        request.headers["authorization"] = f"Bearer {self._key or 'none'}"

    def _introduce(self) -> tuple[str, Any]:
        """Who serves the model. llama-server answers to any name, so what it loaded counts too."""
        if self._judge.is_remote and str(self._judge.url).startswith("https"):
            return "", None
        try:
            listed = self._client.models.list(timeout=30).data
            own = next((m for m in listed if m.id == self._judge.model), listed[0])
        except openai.APIConnectionError as error:
            raise self._unreachable(error) from None
        except (openai.OpenAIError, AttributeError, LookupError, TypeError, ValueError):
            return "", None
        is_llama = own.owned_by == "llamacpp"
        return own.owned_by, [own.id, getattr(own, "meta", None)] if is_llama else None

    def answer(self, question: Question) -> Answer:
        failures = 0
        while True:
            options, tokens = set(self._options), self._tokens
            self._pace.wait()
            try:
                reply = self._send(question, options, tokens)
            except openai.APIStatusError as error:
                if error.status_code in (400, 413, 422):
                    if tokens > _LEAST_THINKING_TOKENS and re.search(
                        f"max_\\w*tokens|{_TOO_LONG}", error.response.text
                    ):
                        self._tokens = self._thinking_tokens = tokens // 4
                        continue
                    if answer := self._refusal(error, options):
                        return answer
                    continue
                failures += 1
                self._pace.pause(self._delay(error, failures))
                continue
            except openai.APIConnectionError as error:
                if (failures := failures + 1) >= (ATTEMPTS if self._answered else 2):
                    raise self._unreachable(error) from None
                self._pace.pause(_backoff(failures))
                continue
            self._answered = True
            answer, still_thinking = _read(reply, question.reply, "prefill" in options)
            if not still_thinking or tokens > _BRIEF_TOKENS:
                return answer
            self._tokens = self._thinking_tokens

    def _send(self, question: Question, options: set[str], tokens: int) -> dict[str, Any]:
        if "system" not in options:
            question = question.without_system()
        prefilled = "prefill" in options and bool(question.reply)
        extras: dict[str, dict[str, Any]] = {
            "logprobs": {"logprobs": True, "top_logprobs": 20},
            "seed": {"seed": 0},
            "temperature": {"temperature": 0},
            "prefill": {"continue_final_message": True, "add_generation_prompt": False}
            if prefilled
            else {},
        }
        body = {
            key: value for name in extras if name in options for key, value in extras[name].items()
        }
        tokens = _PREFILLED_TOKENS if prefilled and tokens == _BRIEF_TOKENS else tokens
        body["max_tokens" if "max_tokens" in options else "max_completion_tokens"] = tokens
        messages: Any = question.messages(prefilled)
        response = self._client.chat.completions.with_raw_response.create(
            model=str(self._judge.model), messages=messages, extra_body=body
        ).http_response
        with suppress(ValueError):
            reply = response.json()
            failed = re.search(r'"finish_reason":\s*"error"', response.text)
            if (
                isinstance(reply, dict)
                and {"choices", "usage"} & set(reply)
                and not (failed or reply.get("error"))
            ):
                return reply
        raise self._failure(f"sent no chat completion: {response.text}", "Check it, and its `url`.")

    def _refusal(self, error: openai.APIStatusError, options: set[str]) -> Answer | None:
        """A missing score if the text is the cause. None, to try again, if an option is."""
        text = error.response.text.lower()
        if error.status_code == 413 or (re.search(_TOO_LONG, text) and "max_tokens is" not in text):
            return Answer(missing="too_long")
        if refused := {name for name in options if re.search(_OPTIONS[name], text)}:
            self._options -= refused
            return None
        if re.search(_BLOCKED, text):
            return Answer(missing="blocked")
        if unnamed := options & {"logprobs", "seed"}:
            self._options -= unnamed
            return None
        raise self._failure(
            f"refused the request: {error.response.text}", "Check `model` and the key."
        )

    def _delay(self, error: openai.APIStatusError, failures: int) -> float:
        status, text = error.status_code, error.response.text
        if status not in (408, 409, 429) and status < 500:
            remedy = "Check `url`, `model`, and the variable that `key_variable` names."
            raise self._failure(f"answered {status}: {text}", remedy)
        delay = _asked_delay(error.response)
        if (
            failures >= ATTEMPTS
            or re.search("PerDay|insufficient_quota", text)
            or (delay or 0) > LONGEST_WAIT
        ):
            raise self._failure(
                f"answered {status}: {text}", "Try later, or lower the request rate."
            )
        # Gemini rounds its delay down to whole seconds.
        return _backoff(failures) if delay is None else delay + min(delay, 1)

    def _unreachable(self, error: Exception) -> CorporaError:
        return self._failure(f"cannot be reached ({error})", "Check that the server is running.")

    def _failure(self, what: str, remedy: str) -> CorporaError:
        what = " ".join((what.replace(self._key, "***") if self._key else what).split())[:400]
        return CorporaError(
            f"The judge at {self._judge.url} {what}\n{remedy} Answers so far are kept."
        )

    def interrupt(self) -> None:
        self._pace.closed.set()

    def close(self) -> None:
        self._client.close()


def _backoff(failures: int) -> float:
    return float(min(2 ** (failures - 1), 60) * random.uniform(0.5, 1))


def _read(reply: dict[str, Any], start: str, prefilled: bool) -> tuple[Answer, bool]:
    """The answer; and whether it was cut off before the judge had begun to give one."""
    choice = (reply.get("choices") or [{}])[0]
    message, finish = choice.get("message") or {}, str(choice.get("finish_reason"))
    cut_off = finish == "length"
    if re.search(f"(?i){_BLOCKED}", finish) or message.get("refusal") or not (message or cut_off):
        return Answer(missing="blocked"), False
    content, tokens = (
        str(message.get("content") or ""),
        (choice.get("logprobs") or {}).get("content"),
    )
    if (
        prefilled
        and start
        and (first := next((t for t in tokens or () if t["token"].strip()), None))
    ):
        # The score is due at once, so its probabilities count whatever was then written.
        return weighted(_chances(first)), False
    if not (found := find_score(content, start)):
        thinking = not content.strip() or ("<think>" in content and "</think>" not in content)
        thinking = thinking and cut_off
        return Answer(missing="too_long" if thinking else "unparsable"), thinking
    score, offset = found
    chances = _chances(_token_at(tokens or [], content[offset:].rstrip()))
    return (weighted(chances) if score in chances else Answer(score, "stated")), False


def _token_at(tokens: list[dict[str, Any]], tail: str) -> dict[str, Any]:
    """Where the answer's tail starts. The tokens may lack its start, or include thoughts."""
    place = "".join(token["token"] for token in tokens).rfind(tail)
    for token in tokens if place >= 0 else ():
        if (place := place - len(token["token"])) < 0:
            return token
    return {}


def _chances(token: dict[str, Any]) -> dict[int, float]:
    chances = defaultdict[int, float](float)
    for option in token.get("top_logprobs") or ():
        if option["token"].strip() in map(str, SCORES) and option.get("logprob") is not None:
            chances[int(option["token"])] += math.exp(option["logprob"])
    return chances
