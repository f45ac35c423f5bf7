"""A judge's test: does it rate real text above the same text spoilt?"""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from scipy.stats import binomtest

from judge.heldout import Document
from judge.raters.rubrics import Question, Rubric
from judge.stats.clustered import SIGNIFICANCE

PASSAGES, LEAST_SHARE = 30, 0.7
_LEAST_SENTENCES, _LEAST_CHARACTERS, _MOST_CHARACTERS = 4, 400, 1200
_SENTENCE = re.compile(r"(?<=[^\W\d_]{4}[.!?…])\s+|(?<=[.!?…][»”\"])\s+|(?<=[。！？])|\n+")
_SPOILING = {
    "coherence": "shuffled sentences",
    "coerenza": "shuffled sentences",
    **dict.fromkeys(("relevance", "rilevanza", "pertinenza"), "the wrong task"),
}


@dataclass(frozen=True)
class Passage:
    section: str
    opening: str
    sentences: list[str]


@dataclass(frozen=True)
class Check:
    """How one judge did on one criterion."""

    rater: str
    criterion: str
    against: str
    pairs: int
    wins: int
    """Pairs in which the real text got the higher score."""
    ties: int
    missing: int
    p: float
    """Of a one-sided sign test."""
    passed: bool


def choose_passages(documents: Sequence[Document]) -> list[Passage]:
    """A few sentences from each of some documents, taken from the sections in turn."""
    by_section: dict[str, list[Passage]] = {}
    for document in documents:
        sentences = [part.strip() for part in _SENTENCE.split(document.text) if part.strip()]
        # A long document's start is often a title page.
        opening, *rest = sentences[len(sentences) // 3 if len(sentences) > 30 else 0 :]
        for count in range(_LEAST_SENTENCES, len(rest) + 1):
            size = sum(map(len, rest[:count]))
            if size >= _LEAST_CHARACTERS:
                if size + len(opening) <= _MOST_CHARACTERS and len(set(rest[:count])) == count:
                    passage = Passage(document.section, opening, rest[:count])
                    by_section.setdefault(document.section, []).append(passage)
                break
    return [p for p in chain.from_iterable(zip_longest(*by_section.values())) if p][:PASSAGES]


def spoiling(criterion: str) -> str:
    return _SPOILING.get(criterion, "shuffled words")


def pairs_of_questions(
    passages: Sequence[Passage], rubric: Rubric
) -> list[tuple[Question, Question]]:
    """For each passage: as it is, and spoilt in the way that the criterion should notice."""
    pairs, chooser = [], random.Random(0)
    for number, passage in enumerate(passages):
        task, text = f"«{passage.opening}»", " ".join(passage.sentences)
        if spoiling(rubric.criterion) == "the wrong task":
            others = [*passages[number + 1 :], *passages[:number]]
            other = next((p for p in others if p.section != passage.section), others[0])
            spoilt = rubric.ask(f"«{other.opening}»", text)
        elif spoiling(rubric.criterion) == "shuffled sentences":
            spoilt = rubric.ask(task, " ".join(_disordered(passage.sentences, chooser)))
        else:
            words, gap = (
                (text.split(), " ") if text.count(" ") * 20 > len(text) else (list(text), "")
            )
            spoilt = rubric.ask(task, gap.join(chooser.sample(words, len(words))))
        pairs.append((rubric.ask(task, text), spoilt))
    return pairs


def _disordered(sentences: list[str], chooser: random.Random) -> list[str]:
    """An order in which no sentence follows the one that it followed."""
    while True:
        order = chooser.sample(range(len(sentences)), len(sentences))
        if all(after != before + 1 for before, after in zip([-1, *order], order, strict=False)):
            return [sentences[number] for number in order]


def outcome(
    rater: str, criterion: str, scores: Sequence[tuple[float | None, float | None]]
) -> Check:
    """A tie or a missing score counts against the judge."""
    gaps = [real - spoilt for real, spoilt in scores if real is not None and spoilt is not None]
    wins, ties = sum(gap > 0 for gap in gaps), gaps.count(0)
    p = float(binomtest(wins, len(gaps) - ties, alternative="greater").pvalue) if wins else 1.0
    passed = wins >= LEAST_SHARE * len(scores) and p < SIGNIFICANCE
    missing = len(scores) - len(gaps)
    return Check(rater, criterion, spoiling(criterion), len(scores), wins, ties, missing, p, passed)
