"""The table of texts that `generate` writes and raters read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corpora.engine.fingerprint import fingerprint
from corpora.errors import InputError
from corpora.recipe.languages import named_language
from corpora.tables import read_table

COLUMNS = ("model", "task", "sample", "text")


@dataclass(frozen=True)
class Text:
    model: str
    seed: str | None
    """The model's training seed, where several models share a name."""
    task: str
    sample: str
    language: str
    description: str
    opening: str
    text: str
    """What the model wrote after the opening."""

    @property
    def identity(self) -> dict[str, Any]:
        """Its place in the table."""
        return {"model": self.model, "seed": self.seed, "task": self.task, "sample": self.sample}

    @property
    def reference(self) -> dict[str, Any]:
        """Those columns, and a digest that tells this text from a later one in its place."""
        return self.identity | {"text_id": "t" + fingerprint(self.text)[:12]}

    @property
    def assignment(self) -> str:
        """What a rater is told of the task."""
        return f"{self.description}\n«{self.opening.strip()}»" if self.opening else self.description


def read_texts(paths: list[Path]) -> list[Text]:
    texts, places, languages = [], dict[tuple[Any, ...], str](), dict[str, str]()
    for path in paths:
        for row in read_table(path, set(COLUMNS).issubset, ", ".join(COLUMNS)):
            text = Text(
                model=row.required("model"),
                seed=row.text("seed") or None,
                task=row.required("task"),
                sample=row.required("sample"),
                language=row.text("language"),
                description=row.text("description") or row.text("task"),
                opening=row.text("opening"),
                # Half a surrogate pair can be written in JSON, and nowhere else.
                text=row.text("text").encode(errors="replace").decode(),
            )
            if (key := tuple(text.identity.values())) in places:
                raise InputError(
                    f"{row.place}: the same model, task and sample as {places[key]}. Remove one, "
                    "or number the samples apart."
                )
            places[key] = row.place
            language = named_language(text.language)
            if language and languages.setdefault(text.task, language) != language:
                raise InputError(
                    f"{row.place}: the task '{text.task}' is in '{language}' here and in "
                    f"'{languages[text.task]}' earlier. Generate all texts with the same --prompts."
                )
            texts.append(text)
    if not texts:
        raise InputError(f"{paths[0]} holds no text. Write some with `corpora generate`.")
    return texts
