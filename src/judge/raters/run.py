"""Judging: each judge is tested, then rates every text on every criterion."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from corpora.disk import write_whole
from corpora.engine.fingerprint import fingerprint
from corpora.errors import InputError
from corpora.progress import Progress
from corpora.tables import write_table
from judge.cache import Cache
from judge.heldout import heldout_documents
from judge.raters import check
from judge.raters.answers import Answer, Rater
from judge.raters.ratings import ratings_file
from judge.raters.rubrics import Question, Rubric, load_rubrics
from judge.raters.settings import Judge
from judge.writing.texts import Text, read_texts

# With fewer, even a perfect judge could not pass the sign test.
_LEAST_PASSAGES = 5


@dataclass
class Judged:
    """What judging gave."""

    path: Path
    ratings: list[dict[str, Any]]
    checks: list[check.Check]
    unchecked: dict[str, str]
    """For each judge that was not tested, why."""


def open_rater(judge: Judge, folder: Path) -> Rater:
    if judge.gguf:
        from judge.raters.gguf import GgufRater

        return GgufRater(judge, folder)
    from judge.raters.server import ServerRater

    return ServerRater(judge)


def require_distinct(judges: Sequence[Judge]) -> None:
    for label, uses in Counter(judge.label.casefold() for judge in judges).items():
        if uses > 1:
            raise InputError(f"{uses} judges would be called '{label}'. Give each a `name`.")


def judge_texts(
    texts: Sequence[str | Path],
    judges: Sequence[Judge],
    out: str | Path,
    *,
    corpus: str | Path | None = None,
    rubrics: Sequence[str] = (),
    folder: Path = Path(),
    progress: Progress | None = None,
) -> Judged:
    """Rate the texts in some tables, and write the ratings to `out`. A rerun asks nothing twice.

    The judges are first tested on the held-out text of `corpus`. GGUF files and rubrics are looked
    for in `folder`. Raises `InputError`, or `CorporaError` if a judge cannot be asked.
    """
    if not judges:
        raise InputError("Name a judge: a GGUF file, or a server's URL and model.")
    require_distinct(judges)
    path = ratings_file(out, [judge.label for judge in judges])
    read = read_texts([Path(name) for name in texts])
    criteria = load_rubrics(rubrics, read[0].language, folder)
    documents = heldout_documents(Path(corpus)) if corpus else []
    documents = [d for d in documents if d.kind == "edited"] or documents
    judged, cache = Judged(path, [], [], {}), Cache.beside(path)
    for judge in judges:
        passages = check.choose_passages(
            [d for d in documents if d.shareable or not judge.is_remote]
        )
        with closing(open_rater(judge, folder)) as rater:
            sitting, checks = _Sitting(judge, rater, cache, progress or Progress()), []
            if len(passages) >= _LEAST_PASSAGES:
                checks = sitting.test(passages, criteria)
            else:
                judged.unchecked[judge.label] = _why_unchecked(corpus, judge)
            judged.ratings += sitting.rate(read, criteria, checks)
            judged.checks += checks
    write_table(path, judged.ratings)
    record = {"checks": list(map(asdict, judged.checks)), "unchecked": judged.unchecked}
    write_whole(path.with_name(f"{path.name}.checks"), json.dumps(record, indent=1))
    return judged


def _why_unchecked(corpus: str | Path | None, judge: Judge) -> str:
    if corpus is None:
        return "no --corpus was given to take real text from"
    limit = " from sources with `share: true`, as a remote judge needs" if judge.is_remote else ""
    return f"the corpus holds out fewer than {_LEAST_PASSAGES} passages of prose{limit}"


@dataclass
class _Sitting:
    judge: Judge
    rater: Rater
    cache: Cache
    progress: Progress

    def test(self, passages: list[check.Passage], rubrics: list[Rubric]) -> list[check.Check]:
        pairs = {rubric.criterion: check.pairs_of_questions(passages, rubric) for rubric in rubrics}
        answers = self._ask("check", (q for own in pairs.values() for pair in own for q in pair))
        return [
            check.outcome(
                self.judge.label, name, [(answers[a].score, answers[b].score) for a, b in own]
            )
            for name, own in pairs.items()
        ]

    def rate(
        self, texts: list[Text], rubrics: list[Rubric], checks: list[check.Check]
    ) -> list[dict[str, Any]]:
        asked = [(t, r.criterion, r.ask(t.assignment, t.text)) for t in texts for r in rubrics]
        answers = self._ask("judge", (question for _, _, question in asked))
        verdicts = {c.criterion: "passed" if c.passed else "failed" for c in checks}
        return [
            text.reference
            | {"criterion": criterion, "rater": self.judge.label, **answers[question]._asdict()}
            | {"check": verdicts.get(criterion, "unchecked")}
            for text, criterion, question in asked
        ]

    def _ask(self, stage: str, questions: Iterable[Question]) -> dict[Question, Answer]:
        # In sorted order, each question shares the longest possible start with the one before.
        keys = {
            question: fingerprint(self.rater.identity, question)
            for question in sorted(set(questions))
        }
        if pending := [question for question, key in keys.items() if key not in self.cache]:
            self.progress.count(f"{stage}: {self.judge.label}", len(pending))

            def ask(question: Question) -> None:
                self.cache[keys[question]] = self.rater.answer(question)

            with ThreadPoolExecutor(self.rater.concurrency) as pool:
                try:
                    for future in as_completed([pool.submit(ask, q) for q in pending]):
                        future.result()
                        self.progress.advance(1)
                except BaseException:
                    # Requests in flight are paid for, so they end and are kept.
                    pool.shutdown(wait=False, cancel_futures=True)
                    self.rater.interrupt()
                    raise
        return {question: self._trusted(Answer(*self.cache[key])) for question, key in keys.items()}

    def _trusted(self, answer: Answer) -> Answer:
        if answer.probability is not None and answer.probability < self.judge.min_probability:
            return Answer(missing="unparsable", probability=answer.probability)
        return answer
