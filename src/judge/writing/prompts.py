"""Sets of writing tasks, and how texts are sampled for them."""

from collections import Counter
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from corpora.errors import InputError, suggestion
from corpora.settings import Count, Settings, SettingsFile

SHIPPED = Path(__file__).with_name("prompts")
DEFAULT_SETS = {"it": "paper", "en": "paper-en"}


class Prompt(Settings):
    """One writing task."""

    task: str = Field(min_length=1)
    """Its name in the tables."""
    section: str | None = None
    """The section whose kind of text it asks for, as a note."""
    description: str = Field(min_length=1)
    """What is to be written. Raters see it; a base model does not."""
    opening: str = Field(min_length=1)
    """The start of such a text, which the model continues."""


class PromptSet(SettingsFile):
    """Writing tasks in one language."""

    language: str
    """An ISO 639 code. It picks the default rubrics."""
    samples: Count = 50
    """Texts for each task, unless a command asks for another number."""
    prompts: list[Prompt] = Field(min_length=1)

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        name, uses = Counter(prompt.task.casefold() for prompt in self.prompts).most_common(1)[0]
        if uses > 1:
            raise ValueError(f"{uses} prompts have the task '{name}'. Give each its own.")
        return self


class Generation(Settings):
    """What the models write, and how it is sampled."""

    prompts: str | None = None
    """`paper`, `wide`, `paper-en`, `wide-en` or a YAML file; if absent, by the models' language."""
    samples: Count | None = Field(default=None, le=100_000)
    """Texts for each task; the set's own number if absent."""
    max_tokens: Count = 256
    """The longest text, in the model's tokens."""
    temperature: float = Field(default=0.8, ge=0)
    """0 always takes the likeliest token."""
    top_p: float = Field(default=0.95, gt=0, le=1)
    """Tokens are drawn from the likeliest ones that hold this much probability."""
    seed: int = Field(default=0, ge=0, lt=2**63)
    """With the task and the sample's number, it decides a text's random draws."""
    batch_size: Count = 50
    """Texts written at once. It changes results only by rounding."""


def load_prompts(name: str | None, folder: Path, language: str = "it") -> PromptSet:
    """Without a name, the paper's tasks in `language`."""
    if not (name := name or DEFAULT_SETS.get(language)):
        raise InputError(
            f"prompts: no set in '{language}' is shipped. Name a file of your own; "
            f"{SHIPPED / 'paper-en.yaml'} shows its form."
        )
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.yaml"))}
    if name.lower() in shipped:
        return PromptSet.load(shipped[name.lower()])
    if not (folder / name).exists():
        raise InputError(
            f"prompts: '{name}' is no file and no shipped set. {suggestion(name, shipped)}"
        )
    return PromptSet.load(folder / name)
