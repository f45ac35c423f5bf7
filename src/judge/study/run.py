"""A study from start to end. Every step keeps its work, so the same command resumes."""

import os
from contextlib import closing
from pathlib import Path

import numpy as np
from pydantic_core import to_json

from corpora.disk import claimed, write_whole
from corpora.errors import CorporaError, InputError, suggestion
from corpora.progress import Progress
from corpora.recipe.languages import base_language, named_language
from judge.benchmarks.run import evaluate_models
from judge.benchmarks.tasks import find_benchmarks
from judge.cache import Cache
from judge.heldout import heldout_documents
from judge.models import Model, find_models
from judge.raters.rubrics import load_rubrics
from judge.raters.run import judge_texts, open_rater, require_distinct
from judge.report.page import write_report
from judge.stats.clustered import Matrix
from judge.stats.compare import compare_ratings
from judge.study import STEPS, bits
from judge.study.arms import build_arms
from judge.study.findings import Findings, benchmark_contrasts, conclude
from judge.study.settings import Study
from judge.writing.generate import generate_texts
from judge.writing.prompts import DEFAULT_SETS, load_prompts
from judge.writing.texts import Text
from train.folder import Metrics, RunFolder
from train.hardware import Hardware
from train.job import Watcher, run_path, train_model
from train.layout import lay_out
from train.plan import Plan, plan_run


def run_study(
    study: Study | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    until: str = "report",
    workers: int | None = None,
    progress: Progress | None = None,
    slurm_nodes: int | None = None,
) -> Findings:
    """Run a study in the folder `out`, up to and including the step `until`.

    The last step writes report.html and findings.json. Raises `InputError` for wrong settings,
    which are checked before any work, and `CorporaError` if a step fails.
    """
    if until not in STEPS:
        raise InputError(f"A study has no step '{until}'. {suggestion(until, STEPS)}")
    study = study if isinstance(study, Study) else Study.load(study)
    steps, path = STEPS[: STEPS.index(until) + 1], run_path(out)
    work = _Work(study, path, progress or Progress(), workers, slurm_nodes)
    work.check(steps)
    with claimed(path, "study"):
        for step in steps:
            getattr(work, step)()
    return work.findings


class _Steps(Watcher):
    def __init__(self, progress: Progress, label: str) -> None:
        self._progress, self._label = progress, label

    def start(self, plan: Plan, step: int) -> None:
        self._progress.count(f"train: {self._label}", plan.steps - step)

    def step(self, metrics: Metrics) -> None:
        self._progress.advance(1)


class _Work:
    """One method for each of `STEPS`."""

    def __init__(
        self, study: Study, path: Path, progress: Progress, workers: int | None, nodes: int | None
    ) -> None:
        self._study, self._path, self._progress = study, path, progress
        self._workers, self._nodes = workers, nodes
        self._recipes, self._run = study.recipes(), study.load_run()
        self._first = next(iter(study.arms))
        self._corpus = path / "corpora" / self._first
        self._language = base_language(self._recipes[self._first].language.code)
        # Texts that no judge is to rate are not worth asking the user for prompts.
        self._writes = bool(
            study.generation.prompts or study.judges or self._language in DEFAULT_SETS
        )
        self._models: list[Model] = []
        self._texts: list[Text] = []
        self._curves: dict[str, list[list[Metrics]]] = {}
        self.findings = Findings(study.name, seeds=study.seeds)

    def check(self, steps: tuple[str, ...]) -> None:
        """What would otherwise fail only after days of training."""
        study = self._study
        lay_out(self._run, Hardware.here(self._nodes or 1))
        if self._writes:
            self._check_writing()
        else:
            self.findings.cautions.append(
                f"No texts were written: set generation.prompts to a file in '{self._language}'."
            )
        require_distinct(study.judges)
        if "heldout" in steps:
            self._references = [Model.find(name, study.folder) for name in study.references]
            find_models([*(Model(name, "") for name in study.arms), *self._references])
        if "eval" in steps and study.benchmarks:
            find_benchmarks(study.benchmarks, self._language, study.folder)
        for judge in study.judges if "judge" in steps else ():
            if not judge.url or judge.key_variable:  # A local server may be started later.
                with closing(open_rater(judge, study.folder)):
                    pass

    def _check_writing(self) -> None:
        study = self._study
        prompts = load_prompts(study.generation.prompts, study.folder, self._language)
        if named_language(prompts.language) != self._language:
            self.findings.cautions.append(
                f"The prompts are in '{prompts.language}', and the corpus is in '{self._language}'."
            )
        if study.generation.max_tokens >= self._run.model.context:
            raise InputError(
                f"{study.origin}: generation.max_tokens is over the model's context. Lower it."
            )
        load_rubrics(study.rubrics, prompts.language, study.folder)

    def build(self) -> None:
        built = build_arms(self._recipes, self._path / "corpora", self._workers, self._progress)
        self.findings.arms = {name: corpus.summary for name, corpus in built.items()}
        heldout_documents(self._corpus)

    def train(self) -> None:
        # End markers make the arms' epochs differ a little, so the first arm's steps hold for all.
        first = self._run.model_copy(update={"corpus": str(self._corpus)})
        plan = plan_run(first, Hardware.here(self._nodes or 1))
        length = {"steps": plan.steps, "tokens": None, "epochs": None}
        for arm in self._study.arms:
            for seed in self._study.seeds:
                own = {"corpus": str(self._path / "corpora" / arm), "seed": seed}
                out = self._path / "runs" / arm / f"seed-{seed}"
                trained = train_model(
                    first.model_copy(update=length | own),
                    out,
                    watcher=_Steps(self._progress, f"{arm}, seed {seed}"),
                    slurm_nodes=self._nodes,
                )
                if trained.model is None:
                    raise CorporaError(f"Stopped in {out}. The same command goes on from there.")
                self._models.append(Model(arm, str(trained.model), seed))
                self._curves.setdefault(arm, []).append(RunFolder(out).read_metrics())
        run = self._run
        self.findings.training = {
            "parameters": f"{plan.parameters:,}",
            "steps": f"{plan.steps:,} of {run.batch_size} × {run.sequence_length:,} tokens",
            "tokens": f"{plan.steps * run.step_tokens:,}; epochs: {plan.epochs:.2f}",
            "optimizer": f"{run.optimizer.name} at {run.optimizer.lr:g}, {run.schedule.name}",
            "seeds": ", ".join(map(str, self._study.seeds)),
        }

    def heldout(self) -> None:
        documents = bits.sample(heldout_documents(self._corpus), self._study.heldout_bytes)
        cache, measured = Cache(self._path / "heldout.cache"), dict[str, list[Matrix]]()
        for model in [*self._models, *self._references]:
            # An outside model has probably been trained on the web pages.
            given = [model in self._models or document.kind == "edited" for document in documents]
            row, own = (
                np.full(len(given), np.nan),
                [d for d, g in zip(documents, given, strict=True) if g],
            )
            row[given] = bits.document_bits(
                model, own, self._run.sequence_length, cache, self._progress
            )
            measured.setdefault(model.name, []).append(row)
        matrices = {name: np.stack(rows) for name, rows in measured.items()}
        self.findings.bits = bits.tabulate(documents, matrices, self._recipes[self._first].design)

    def eval(self) -> None:
        if self._study.benchmarks:
            scores = evaluate_models(
                [*self._models, *self._references],
                self._study.benchmarks,
                self._path / "benchmarks.jsonl",
                limit=self._study.benchmark_limit,
                language=self._language,
                folder=self._study.folder,
                progress=self._progress,
            )
            self.findings.benchmarks = [score.row() for score in scores]
            self.findings.benchmark_contrasts = benchmark_contrasts(scores, self._first)

    def generate(self) -> None:
        if not self._writes:
            return
        settings = self._study.generation
        self._texts = generate_texts(
            [*self._models, *self._references],
            self._path / "texts.jsonl",
            settings.model_copy(
                update={"prompts": settings.prompts or DEFAULT_SETS[self._language]}
            ),
            folder=self._study.folder,
            progress=self._progress,
        )

    def judge(self) -> None:
        # They may be of earlier texts or judges, and the cache gives back those that still hold.
        for name in ("ratings.jsonl", "ratings.jsonl.checks"):
            (self._path / name).unlink(missing_ok=True)
        if self._study.judges:
            judged = judge_texts(
                [self._path / "texts.jsonl"],
                self._study.judges,
                self._path / "ratings.jsonl",
                corpus=self._corpus,
                rubrics=self._study.rubrics,
                folder=self._study.folder,
                progress=self._progress,
            )
            self.findings.checks, self.findings.unchecked = judged.checks, judged.unchecked
            self.findings.ratings = compare_ratings([judged.path])

    def report(self) -> None:
        conclude(self.findings)
        write_whole(self._path / "findings.json", to_json(self.findings, indent=1).decode())
        write_report(self._path / "report.html", self.findings, self._curves, self._texts)
