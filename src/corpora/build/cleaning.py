"""The steps that each source's documents go through, and all that their result depends on."""

from pathlib import Path
from typing import Any

from datatrove.pipeline.base import PipelineStep

from corpora.clean import LanguageFilter, Mask, QualityFilter, Repair
from corpora.clean.blocked import BlockedDomains
from corpora.clean.contamination import Decontaminate
from corpora.clean.identifiers import model_file
from corpora.clean.own_steps import own_step
from corpora.clean.withdrawal_list import lists_in_force, read_requests
from corpora.clean.withdrawn import WithdrawCopies, WithdrawNamed
from corpora.disk import checksum
from corpora.engine.fingerprint import fingerprint
from corpora.engine.workshop import Workshop
from corpora.errors import InputError
from corpora.recipe.model import Recipe
from corpora.recipe.source import Source
from corpora.sections.classifier import check_classifier
from corpora.sections.steps import Classify, UrlRules


class Cleaning:
    """Loads every model and list that the recipe names, so that a wrong one is refused early."""

    def __init__(self, workshop: Workshop, recipe: Recipe) -> None:
        self._recipe, named = recipe, recipe.classifier.model
        self._language = self.classifier = None
        if recipe.language.model:
            self._language = model_file(recipe.language.model, recipe.folder)
        if named and named.lower() != "none" and any(source.is_auto for source in recipe.sources):
            self.classifier = model_file(named, recipe.folder, "classifier")
            check_classifier(self.classifier, recipe)
        self._blocked = [BlockedDomains(workshop, recipe)] if recipe.blocked_domains else []
        self._benchmarks = [Decontaminate(workshop, recipe)] if recipe.decontaminate else []
        self._withdrawals = []
        if requests := read_requests(lists := lists_in_force(recipe)):
            key = fingerprint([request.request for request in requests])
            self._withdrawals = [WithdrawNamed(lists, key), WithdrawCopies(lists, key)]
        self._lists = [*self._blocked, *self._benchmarks, *self._withdrawals]
        self._own = {s.name: [own_step(x, recipe.folder) for x in s.steps] for s in recipe.sources}

        files = {"language": self._language, "classifier": self.classifier}
        files |= {f"labels: {name}": recipe.resolve(name) for name in recipe.classifier.labels}
        files |= {
            f"metadata: {s.name}": recipe.resolve(s.metadata) for s in recipe.sources if s.metadata
        }
        self.models = {name: _checksum(path) for name, path in files.items() if path}
        """A digest of each file that decides the corpus, other than the sources."""
        self.models |= {str(step.name): step.key for step in self._lists}
        for name, steps in self._own.items():
            self.models |= {f"step {n}: {name}": step.key for n, step in enumerate(steps, 1)}

    def use_classifier(self, path: Path) -> None:
        self.classifier, self.models["classifier"] = path, checksum(path)

    def steps(self, source: Source) -> tuple[list[PipelineStep], Any]:
        """The steps, and their part of a task's key."""
        recipe, language, rules = self._recipe, self._recipe.language, self._recipe.rules(source)
        least, own = recipe.classifier.min_confidence, self._own[source.name]
        judging: list[PipelineStep] = [QualityFilter(rules), *self._withdrawals[1:]]
        sorting = None
        if source.is_auto:
            sorting = (list(recipe.url_rules.items()), self.models.get("classifier"), least)
            # Only what passes is classified, unless the rules depend on the section.
            judging.insert(0 if rules.sections else len(judging), Classify(self.classifier, least))
        steps = [
            *self._withdrawals[:1],
            *self._blocked,
            *([UrlRules(recipe.url_rules)] if source.is_auto and recipe.url_rules else []),
            Repair(),
            LanguageFilter(language.code, self._language, language.min_score, rules),
            *own,
            *self._benchmarks,
            Mask(language.code, recipe.mask),
            *judging,
        ]
        lists = [step.key for step in [*self._lists, *own]]
        spoken = (language.code, language.min_score, self.models.get("language"))
        return steps, (rules, spoken, sorted(recipe.mask), source.steps, lists, sorting)


def _checksum(path: Path) -> str:
    if not path.is_file():
        raise InputError(
            f"There is no file {path}. Correct the path; it is relative to the recipe."
        )
    return checksum(path)
