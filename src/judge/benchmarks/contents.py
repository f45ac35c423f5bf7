"""The questions of lm-eval's tasks, for a build that keeps them out of its corpus."""

import logging
import re
from pathlib import Path
from typing import Any

from corpora.errors import require_extra
from corpora.tables import Row


def task_questions(name: str, folder: Path) -> list[Row]:
    """A row for each question that an evaluation would ask."""
    require_extra("judge", "lm_eval")
    from judge.benchmarks.tasks import find_benchmarks

    logging.getLogger("lm_eval").setLevel(logging.ERROR)
    return [
        Row(f"{task_name}, question {number}", _fields(task, question))
        for benchmark in find_benchmarks([name], "en", folder)
        for task_name, task in benchmark.load()["tasks"].items()
        for number, question in enumerate(task.eval_docs, 1)
    ]


def _fields(task: Any, question: dict[str, Any]) -> dict[str, Any]:
    """The fields that the prompt shows, without its template, which every question shares."""
    prompt = task.doc_to_text(question)
    has_choices = task.get_config("doc_to_choice") is not None
    answers = task.doc_to_choice(question) if has_choices else task.doc_to_target(question)
    if not isinstance(prompt, str):  # In some tasks the choices are the contexts.
        return {"question": answers, "answer": task.doc_to_target(question)}
    strings = [value for value in question.values() if isinstance(value, str)]
    shown = [text for text in strings if " " in text and text.strip(" .!?")[1:] in prompt]
    # Our own tasks hold a finished prompt: "Question: ...", and "Answer:" on a line of its own.
    if shown in ([], [prompt]):
        shown = [re.sub(r"^\w+: ", "", line) for line in prompt.splitlines()]
    return {"question": shown, "answer": answers}
