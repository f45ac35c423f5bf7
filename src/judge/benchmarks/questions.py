"""Multiple-choice questions of our own, in the one form that lm-eval is given them."""

import string
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypedDict

from corpora.errors import InputError, suggestion
from corpora.tables import Row, read_table

_ASKING = {
    "it": ("Domanda", "Risposta", "perché", "quindi"),
    "en": ("Question", "Answer", "because", "therefore"),
    "es": ("Pregunta", "Respuesta", "porque", "así que"),
    "fr": ("Question", "Réponse", "parce que", "donc"),
    "de": ("Frage", "Antwort", "denn", "also"),
}
_COPA = {"premise", "choice1", "choice2", "question", "label"}
_QUESTION, _CHOICES, _ANSWER = (
    ("question", "input", "prompt"),
    ("choices", "options"),
    ("answer", "label"),
)
_EXPECTED = "question, answer, and either choices or A, B, ...; or XCOPA's"


class Question(TypedDict):
    prompt: str
    choices: list[str]
    """Each is scored as it stands, after the prompt and the task's delimiter."""
    label: int


def asking(question: str, language: str = "it") -> str:
    asks, answers, *_ = _ASKING[language]
    return f"{asks}: {question}\n{answers}:"


def task_config(name: str, load: Callable[[], list[Any]], **more: Any) -> dict[str, Any]:
    """An lm-eval task. Its fields are named, not templates, so a question's text stays text."""

    def dataset(**_: Any) -> Any:
        import datasets

        return datasets.DatasetDict(test=datasets.Dataset.from_list(load()))

    metrics = [
        {"metric": m, "aggregation": "mean", "higher_is_better": True} for m in ("acc", "acc_norm")
    ]
    return {
        "task": name,
        "custom_dataset": dataset,
        "test_split": "test",
        "output_type": "multiple_choice",
        "doc_to_text": "prompt",
        "doc_to_choice": "choices",
        "doc_to_target": "label",
        "metric_list": metrics,
        "num_fewshot": 0,
        **more,
    }


def _fits(columns: set[str]) -> bool:
    has_choices = bool(columns & set(_CHOICES)) or {"a", "b"} <= columns
    return columns >= _COPA or bool(
        has_choices and columns & set(_QUESTION) and columns & set(_ANSWER)
    )


def read_questions(path: Path, language: str) -> list[Question]:
    """A local file of questions. Raises `InputError`."""
    if language not in _ASKING:
        raise InputError(
            f"Local questions have no prompt in '{language}'. {suggestion(language, _ASKING)}"
        )
    if not (rows := read_table(path, _fits, _EXPECTED)):
        raise InputError(f"{path} holds no question. Add some.")
    questions = [(_copa if "premise" in row.values else _general)(row, language) for row in rows]
    numbered = all((row.text("answer") or row.text("label")).isdecimal() for row in rows)
    if numbered and len(rows) >= 20 and all(question["label"] for question in questions):
        raise InputError(f"{path}: no answer is the first choice. Count the answers from 0, not 1.")
    return questions


def _copa(row: Row, language: str) -> Question:
    """As lm-eval asks XCOPA: the premise without its full stop, a connective, then each choice."""
    connectives = dict(zip(("cause", "effect"), _ASKING[language][2:], strict=True))
    if (kind := row.text("question").lower()) not in connectives:
        raise InputError(f"{row.place}: question is '{kind[:40]}'. Write cause or effect.")
    choices = [text[0].lower() + text[1:] for text in map(row.required, ("choice1", "choice2"))]
    prompt = f"{row.required('premise').rstrip('.!?')} {connectives[kind]}"
    return {"prompt": prompt, "choices": choices, "label": _label(row, "label", choices)}


def _general(row: Row, language: str) -> Question:
    def column(names: tuple[str, ...]) -> str:
        return next((name for name in names if name in row.values), names[0])

    given = row.values.get(column(_CHOICES))
    if given is None:
        lettered = [row.text(letter) for letter in string.ascii_lowercase]
        given = lettered[: max((n + 1 for n, text in enumerate(lettered) if text), default=0)]
    if isinstance(given, dict):
        given = given["text"] if "text" in given else list(given.values())
    items = given if isinstance(given, list) else []
    items = [
        next(iter(item.values())) if isinstance(item, dict) and len(item) == 1 else item
        for item in items
    ]
    choices = [str(item).strip() for item in items if isinstance(item, str | int | float)]
    if len(choices) < max(len(items), 2) or not all(choices):
        raise InputError(
            f"{row.place}: expected two or more choices, as a list or in columns A, B, ..."
        )
    prompt = asking(row.required(column(_QUESTION)), language)
    return {"prompt": prompt, "choices": choices, "label": _label(row, column(_ANSWER), choices)}


def _label(row: Row, column: str, choices: list[str]) -> int:
    answer, readings = row.required(column), set()
    if answer.isdecimal() and int(answer[:9]) < len(choices):
        readings.add(int(answer))
    if answer.lower() in list(string.ascii_lowercase[: len(choices)]):
        readings.add(string.ascii_lowercase.index(answer.lower()))
    if answer in choices and column != "label":
        readings.add(choices.index(answer))
    if len(readings) != 1:
        raise InputError(
            f"{row.place}: {column} '{answer[:40]}' names no single one of the {len(choices)} "
            "choices. Write its letter, its text, or its number counted from 0; in a column "
            "named `label`, it is never taken for the text."
        )
    return readings.pop()
