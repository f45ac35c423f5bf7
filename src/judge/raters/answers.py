"""From a judge's answer to a score, or to the reason why there is none."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

from judge.raters.rubrics import Question

SCORES = range(1, 6)
_MARKS = r"""[\s*"'`]*"""
_LABELS = "punteggio|voto|valutazione|risposta|score|rating|answer"
# After a score come at most its scale and a pause. It is no decimal, range, count or list number.
_ALONE = (
    r"([1-5])(?:[.,]0)?(?: ?(?:/|su|out of) ?5)?"
    r"""(?=[ *"'`]*(?:\Z|\n|[.,;:!](?! ?\d)|\(|[-–—] *[^\d ]))"""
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
    own = "".join(f"|{word}" for word in re.findall(r"[^\W\d]{3,}", reply))
    label = rf"(?:{_LABELS}{own})(?: ?\(1 ?[-–] ?5\))?{_MARKS}:{_MARKS}"
    pattern = re.compile(rf"(?i){_MARKS}(?:{label}|(?!1[.)]\s+\S)){_ALONE}")
    match = pattern.match(answer, start)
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
