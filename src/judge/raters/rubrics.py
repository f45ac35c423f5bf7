"""Rubrics in the paper's block format, and the questions that they make of a text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import ftfy

from corpora.errors import InputError
from corpora.recipe.languages import named_language

_SHIPPED = Path(__file__).with_name("rubrics")
_MAX_BYTES = 1 << 20
_MARKER = re.compile(r"(?i)## ?(system|user|assistant) ?##")
_SLOT = re.compile(r"(?i)\{\{? ?(task|text) ?\}?\}")
# Chat templates' control tokens look like <|im_end|>, </s> or [INST], and so do our delimiters.
_OPENS_A_TAG = re.compile(r"<(?=\S)|\[(?=/?[A-Za-z_]{2,})|#(?=#)")
_BREAK = "\u200b"


class Question(NamedTuple):
    """One request to a judge. Sorted, those that share a start are neighbours."""

    system: str
    user: str
    reply: str
    """The words that the judge's answer starts with."""

    def without_system(self) -> "Question":
        """For a model that has no such role."""
        return self._replace(system="", user=f"{self.system}\n\n{self.user}")

    def messages(self, prefilled: bool) -> list[dict[str, str]]:
        """Where a reply cannot be started for the judge, its start ends the user's turn."""
        user = self.user if prefilled else f"{self.user}\n\n{self.reply}".strip()
        started = f"{self.reply} " if prefilled and self.reply else ""
        turns = {"system": self.system, "user": user, "assistant": started}
        return [{"role": role, "content": text} for role, text in turns.items() if text]


def inert(text: str) -> str:
    """The text with a zero-width space inside all that could pass for markup of the prompt."""
    return _OPENS_A_TAG.sub(rf"\g<0>{_BREAK}", text)


@dataclass(frozen=True)
class Rubric:
    criterion: str
    template: Question

    @classmethod
    def read(cls, path: Path) -> "Rubric":
        """The file's name is the criterion's."""
        try:
            with path.open("rb") as file:
                data = file.read(_MAX_BYTES + 1)
            text = ftfy.guess_bytes(data)[0].removeprefix("\ufeff").replace("\r\n", "\n")
        except (OSError, UnicodeError):
            raise InputError(
                f"{path}: no such rubric. Name it, en, or a folder of .txt files."
            ) from None
        if len(data) > _MAX_BYTES:
            raise InputError(f"{path}: over 1 MiB, too large for a rubric. Shorten it.")
        before, *parts = _MARKER.split(text)
        names = [name.lower() for name in parts[::2]]
        if len(set(names)) < len(names) or (parts and before.strip()):
            raise InputError(f"{path}: start with a marker such as ##SYSTEM##, and use each once.")
        blocks = dict(zip(names, parts[1::2], strict=True)) or {"user": before}
        template = Question(*(blocks.get(n, "").strip() for n in ("system", "user", "assistant")))
        if "text" not in map(str.lower, _SLOT.findall(template.user)):
            raise InputError(
                f"{path}: the ##USER## block has no {{text}}. Put {{text}} where the text goes, "
                "and {task} where the assignment does."
            )
        return cls(path.stem.casefold(), template)

    def ask(self, task: str, text: str) -> Question:
        """The slots are filled in one pass, after the blocks are cut, so a text can add neither."""
        values = {"task": inert(task), "text": inert(text)}
        return Question(
            *(_SLOT.sub(lambda s: values[s[1].lower()], part) for part in self.template)
        )

    @property
    def guidance(self) -> str:
        """For a person: the user's block, without the slots and their delimiters."""
        return re.sub(r"(?m)^</?\w+>$", "", _SLOT.sub("", self.template.user)).strip()


def load_rubrics(given: Sequence[str], language: str, folder: Path = Path()) -> list[Rubric]:
    """Shipped sets, folders or files. By default the set of that language, or else `en`."""
    shipped, own = {path.name for path in _SHIPPED.iterdir()}, str(named_language(language))
    rubrics: dict[str, Rubric] = {}
    for name in given or [own if own in shipped else "en"]:
        if name.lower() in shipped:
            paths = [
                _SHIPPED / name.lower() / f"{c}.txt" for c in ("fluency", "coherence", "relevance")
            ]
        else:
            paths = sorted((folder / name).glob("[!.]*.[tT][xX][tT]")) or [folder / name]
        rubrics |= {rubric.criterion: rubric for rubric in map(Rubric.read, paths)}
    return list(rubrics.values())
