"""The recipe: every key that a user can write, with its default."""

import os
import re
from collections import Counter
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from corpora.errors import suggestion
from corpora.recipe.designs import parse_design, section_key
from corpora.recipe.languages import standard_code
from corpora.recipe.rules import RuleBook, rule_book
from corpora.recipe.source import AUTO, Labels, RuleOverrides, Source
from corpora.resources import Ray, Slurm
from corpora.settings import Count, Settings, SettingsFile, parse_count, short_for

PersonalData = Literal["email", "phone", "iban", "codice_fiscale", "ip"]


def _size(value: Any) -> int | Literal["max"]:
    if str(value).lower() == "max":
        return "max"
    count = parse_count(value)
    if not isinstance(count, int | float) or not 1 <= count < 2**62:
        raise ValueError("expected max, or a number of tokens such as 200M")
    return int(count)


def _percentage(value: Any) -> str:
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) ?(%?)", str(value).strip())
    if not match or float(match[1]) >= 100 or (float(match[1]) and not match[2]):
        raise ValueError(f"'{value}' is unclear. Write a percentage such as 0.5%, or 0 for none.")
    return f"{float(match[1]):.6f}".rstrip("0").rstrip(".") + "%"


def _kinds(value: Any) -> Any:
    return [] if str(value).lower() == "none" else value


_Percentage = Annotated[str, BeforeValidator(_percentage, json_schema_input_type=str | Literal[0])]
_OneOrMore = BeforeValidator(
    lambda value: [value] if isinstance(value, str) else value,
    json_schema_input_type=str | list[str],
)


class Language(Settings):
    """The corpus's language, and how it is recognised."""

    code: Annotated[str, AfterValidator(standard_code)]
    """An ISO 639 code, with a script or country if needed: it, ita, ita_Latn, it-CH."""
    model: str | None = None
    """A fastText model: a path, or hf://OWNER/NAME[/FILE]. The default is py3langid's."""
    min_score: float = Field(default=0.65, ge=0, le=1)
    """The lowest `language_score` that is kept."""


class Tokenizer(Settings):
    """An existing tokenizer, or the size of one to train."""

    name: str | None = None
    """A tokenizer.json, a folder that holds one, or a hub name."""
    train: Annotated[Count, Field(ge=257, le=1 << 20)] | None = None
    """The vocabulary size of a byte-level BPE, trained on a balanced sample."""
    eos: str | None = None
    """The token that ends each document, when it is not the tokenizer's usual one."""

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.name is None) == (self.train is None):
            raise ValueError("give either a file or hub name, or {train: 32768}")
        return self


class Classifier(Settings):
    """How sources with `section: auto` are sorted."""

    model: str | None = None
    """A model from `corpora sections train`, any fastText model of sections, or `none`."""
    min_confidence: float | None = Field(default=None, ge=0, le=1)
    """Below this a document gets no section. If absent: 0.35 for six sections, 0.61 for two."""
    labels: Annotated[list[str], _OneOrMore] = []
    """Sheets from `corpora sections sample`, filled in, to learn from too."""


class MaxShare(Settings):
    """The largest part of a section's tokens that one domain or author may have."""

    domain: _Percentage | None = None
    """For a registered domain, such as repubblica.it."""
    author: _Percentage | None = None
    """For one value of the `author` field."""


class Filters(Settings):
    """Overrides of the quality rules, for all sources of a kind or all documents of a section."""

    web: RuleOverrides = None
    """Overrides for web sources."""
    edited: RuleOverrides = None
    """Overrides for edited sources."""
    sections: dict[str, RuleOverrides] = {}
    """Overrides for each section."""


_Design = Annotated[
    dict[str, float],
    PlainValidator(parse_design, json_schema_input_type=str | dict[str, float | str]),
]
_Repeats = dict[str, Annotated[int, Field(ge=1, le=255)]]


class Arm(Settings):
    """Another selection from a recipe's pool, with the recipe's held-out set and tokenizer."""

    design: _Design | None = None
    """The shares; the recipe's if absent."""
    sources: list[str] | None = Field(default=None, min_length=1)
    """The names of the sources to select from; all if absent."""
    repeat: _Repeats | None = None
    """The most times that a section may be used; the recipe's if absent."""


class Recipe(SettingsFile):
    """All that decides a corpus."""

    name: str = "corpus"
    """The corpus's name."""
    language: Annotated[Language, short_for("code", Language)]
    """A language code, or a block that also names a model."""
    design: _Design
    """A shipped design, a percentage for each section, or `natural` for no quotas."""
    size: Annotated[
        int | Literal["max"], BeforeValidator(_size, json_schema_input_type=int | str)
    ] = "max"
    """Tokens in the corpus, or `max` for the largest that the design allows."""
    tokenizer: Annotated[Tokenizer, short_for("name", Tokenizer)] = Tokenizer(train=32768)
    """A tokenizer file or hub name, or `{train: SIZE}`."""
    heldout: _Percentage = "0.5%"
    """The part of each section that is kept for validation."""
    seed: int = Field(default=0, ge=0, lt=2**63)
    """Decides which documents are held out and which fill the quotas."""
    tolerance: float = Field(default=0.1, gt=0, le=100)
    """How far a share may be from the design, in percentage points."""
    repeat: _Repeats = {}
    """The most times that the documents of a short section may be used."""
    mask: Annotated[
        list[PersonalData],
        BeforeValidator(_kinds, json_schema_input_type=list[PersonalData] | Literal["none"]),
    ] = list(get_args(PersonalData))
    """The kinds of personal data to replace with placeholders."""
    similarity: float | None = Field(default=None, ge=0.5, le=1)
    """The estimated Jaccard similarity from which documents are duplicates; 0.75 if absent."""
    filters: Filters = Filters()
    """Overrides of the quality rules."""
    classifier: Annotated[Classifier, short_for("model", Classifier)] = Classifier()
    """A section classifier's file, or a block of settings. Without a file, one is trained."""
    url_rules: dict[str, Annotated[list[str], _OneOrMore]] = {}
    """For each section, the domains and URL patterns whose `auto` pages belong to it."""
    blocked_domains: Annotated[list[str], _OneOrMore] = []
    """Domains, or files that list them, whose pages are rejected."""
    max_share: MaxShare = MaxShare()
    """Caps on any one domain's or author's share of a section."""
    decontaminate: Annotated[list[str], _OneOrMore] = []
    """Benchmark files or lm-eval tasks; a document that holds a question is rejected."""
    withdrawals: Annotated[list[str], _OneOrMore] = []
    """Lists from `corpora withdraw`, besides withdrawals.jsonl beside the recipe."""
    sources: list[Source] = Field(min_length=1, max_length=60_000)
    """The inputs. Among duplicates of one kind, the earlier source wins."""
    arm: Arm | None = None
    """Select otherwise, after duplicates, the held-out set and the tokenizer are decided."""
    slurm: Slurm | None = None
    """Resources for `--executor slurm`."""
    ray: Ray = Ray()
    """The cluster and resources for `--executor ray`."""

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        name, uses = Counter(source.name for source in self.sources).most_common(1)[0]
        if uses > 1:
            raise ValueError(f"{uses} sources are named '{name}'. Give each its own name.")
        for source in self.sources:
            place = f"sources[{source.name}].section"
            stated = "section" in source.model_fields_set
            if self.design and not stated and not source.metadata:
                raise ValueError(f"{place}: this key is required; add it")
            mapped = source.section.map if isinstance(source.section, Labels) else None
            for section in (source.default_section, *(mapped or {}).values()):
                if section and section.lower() != AUTO:
                    self._check_section(place, section)
        for section in self.url_rules:
            self._check_section("url_rules", section)
        if self.url_rules and not any(source.is_auto for source in self.sources):
            raise ValueError("url_rules: they sort sources with `section: auto`, and there is none")
        self._check_repeat()
        for section in self.filters.sections:
            self._check_section("filters.sections", section)
        if self.arm:
            self._check_arm(self.arm)
        return self

    def _check_arm(self, arm: Arm) -> None:
        names = [source.name for source in self.sources]
        for name in arm.sources or ():
            if name not in names:
                raise ValueError(f"the recipe has no source '{name}'. {suggestion(name, names)}")
        for section in arm.design or ():
            self._check_section("design", section)
        if arm.repeat:
            self.selection()._check_repeat()

    def _check_repeat(self) -> None:
        if self.repeat and not self.design:
            raise ValueError(
                "repeat: `natural` has no quotas to fill. Remove it, or name a design."
            )
        for section in self.repeat:
            self._check_section("repeat", section)

    def selection(self) -> Self:
        """The recipe with its arm's design and repeats in place of its own."""
        own = {key: getattr(self.arm, key, None) for key in ("design", "repeat")}
        return self.model_copy(update={k: value for k, value in own.items() if value is not None})

    def _check_section(self, place: str, section: str) -> None:
        if self.design and section_key(section) not in map(section_key, self.design):
            hint = suggestion(section, self.design)
            raise ValueError(f"{place}: the design has no section '{section}'. {hint}")

    @property
    def heldout_share(self) -> float:
        """`heldout` as a fraction of one."""
        return float(self.heldout.rstrip("%")) / 100

    def repeat_limit(self, section: str) -> int:
        """The most times that a document of this section may be used."""
        limits = {section_key(name): limit for name, limit in self.repeat.items()}
        return limits.get(section_key(section), 1)

    def rules(self, source: Source) -> RuleBook:
        """The quality rules for a source, with every override applied."""
        for_kind = getattr(self.filters, source.kind)
        sections = self.filters.sections
        if source.sole_section:
            own = section_key(source.sole_section)
            sections = {name: rules for name, rules in sections.items() if section_key(name) == own}
        return rule_book(self.language.code, source.kind, for_kind, sections, source.filters)

    @property
    def section_names(self) -> list[str]:
        """The design's, or else the labelled sources'. Empty if only the documents can tell."""
        own = [source.sole_section for source in self.sources if not source.is_auto]
        return list(self.design or (sorted(set(map(str, own))) if all(own) else ()))

    @property
    def learns_sections(self) -> bool:
        """Whether a build trains a classifier of its own."""
        return not self.classifier.model and any(source.is_auto for source in self.sources)


def as_recipe(recipe: Recipe | str | os.PathLike[str]) -> Recipe:
    """The recipe, loaded if it is a path."""
    return recipe if isinstance(recipe, Recipe) else Recipe.load(recipe)
