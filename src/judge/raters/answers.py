"""From a judge's answer to a score, or to the reason why there is none."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

from judge.raters.rubrics import Question

SCORES = range(1, 6)
_RANGE = r"\(?[15] ?(?:[-–]|a|to) ?5\)?"
# The score opens the answer or follows a short label. It is no decimal, range or list number.
_SCORE = re.compile(
    rf"""[\s*"'`]*(?:(?:[^\d\n:=]{{1,40}}(?:{_RANGE})?[*\s]*[:=])[\s*"'`]*|(?!1[.)]\s+\S))"""
    r"([1-5])(?:[.,]0)?(?![.,]?\d|\s*(?:[-–]|or?\b)\s*\d|\s*(?:/|su|out of)\s*(?!5\b)\d|\w)"
)


class Answer(NamedTuple):
    score: float | None = None
    method: str | None = None
    """`weighted` by the probabilities of the five scores, or the `stated` one."""
    missing: str | None = None
    """`blocked`, `too_long` or `unparsable`, where there is no score."""
    probability: float | None = None
    """How much the judge put on the five scores together."""


def weighted(chances: Mapping[int, float]) -> Answer:
    if not (total := sum(chances.values())) > 0:
        return Answer(missing="unparsable", probability=0)
    score = sum(score * chance for score, chance in chances.items()) / total
    return Answer(min(max(score, SCORES[0]), SCORES[-1]), "weighted", probability=min(total, 1))


def find_score(answer: str, reply: str) -> tuple[int, int] | None:
    """The score that an answer states, and its offset. Thoughts and an echo are passed over."""
    start = answer.rfind("</think>") + len("</think>") if "</think>" in answer else 0
    start = len(answer) - len(answer[start:].lstrip().removeprefix(reply))
    match = _SCORE.match(answer, start)
    return (int(match[1]), match.start(1)) if match else None


class Rater(ABC):
    """A judge, ready to be asked. Nothing is loaded or sent before the first question."""

    identity: str
    """Changes with whatever could change its answers."""
    concurrency = 1

    @abstractmethod
    def answer(self, question: Question) -> Answer:
        """Raises `CorporaError` if the judge cannot be asked; that is not a missing score."""

    def interrupt(self) -> None:  # noqa: B027
        """Make `answer` calls that are only waiting for their turn give up."""

    @abstractmethod
    def close(self) -> None:
        """Free the model, or the connections."""
