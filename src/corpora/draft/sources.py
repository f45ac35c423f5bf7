"""Which files of a folder make a source, and what their names and fields say of it."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from corpora.draft.peek import Peek, peek
from corpora.errors import InputError
from corpora.read.endings import ARCHIVES, WITH_OWN_FIELDS
from corpora.read.files import InputFile
from corpora.read.side_table import SideTable
from corpora.recipe.designs import section_key, shipped_designs
from corpora.settings import read_yaml

_TABLES = (".csv", ".tsv", ".xlsx", ".ods")
_PEEKS = 12
_FEW_FILES = 40


@dataclass
class Found:
    """A source of the draft."""

    name: str
    path: str
    files: int
    section: str | None
    kind: str
    keys: dict[str, Any] = field(default_factory=dict)
    """Further keys for the recipe."""
    texts: list[str] = field(default_factory=list)
    problem: str | None = None
    """Why it cannot be built."""


@cache
def _known_names() -> tuple[dict[str, str], set[str]]:
    names = read_yaml(Path(__file__).with_name("folder_names.yaml"))
    sections = {word: name for name, words in names["sections"].items() for word in words.split()}
    sections |= {name: name for design in shipped_designs().values() for name in design}
    return sections | {"miscellaneous": "miscellanea"}, set(names["web"].split())


def _section_in(path: str) -> str | None:
    """The outermost name wins, and `books` is a section only to a design that has it."""
    names = (re.sub(r"^[\d_]+|\..*", "", section_key(part)) for part in path.split("/"))
    found = [section for name in names if (section := _known_names()[0].get(name))]
    return min(found, key=lambda name: name not in shipped_designs()["coris"], default=None)


def find_sources(
    folder: Path, files: list[InputFile], others: list[str]
) -> tuple[list[Found], list[str]]:
    """With notes on side tables. `others` are the files in no known format, where one may be."""
    candidates = [f.name for f in files if f.format == "csv" and f.size < 20 << 20] + others
    tables, notes = {}, []
    for name in [n for n in candidates if n.lower().endswith(_TABLES)][:_FEW_FILES]:
        try:
            table = SideTable(folder / name)
        except InputError as error:
            notes += (
                []
                if "expected the columns" in str(error)
                else [f"Not used as a side table: {error}"]
            )
            continue
        if described := {
            f.name for f in files if f.name != name and table.fields(f.name, str(folder))
        }:
            tables[name] = described
    found = []
    for path, own in _grouped("", [file for file in files if file.name not in tables]):
        for source, members in _described(path, own):
            fitting = [n for n, names in tables.items() if any(f.name in names for f in members)]
            source.keys |= {"metadata": fitting[0]} if fitting else {}
            notes += [
                f"{source.name} can have one side table; join {n} to {fitting[0]}."
                for n in fitting[1:]
            ]
            found.append(source)
    uses: dict[str, int] = defaultdict(int)
    for source in found:
        uses[source.name] += 1
        source.name += f"-{uses[source.name]}" * (uses[source.name] > 1)
    return found, notes


def _grouped(parent: str, files: list[InputFile]) -> Iterator[tuple[str, list[InputFile]]]:
    """A folder is one source, unless what is in it names several sections."""
    folders, loose = defaultdict[str, list[InputFile]](list), list[InputFile]()
    for file in files:
        first, slash, _ = file.name.removeprefix(parent).partition("/")
        (folders[first] if slash else loose).append(file)
    for name, own in folders.items():
        if {_section_in(file.name) for file in own} == {_section_in(parent + name)}:
            yield glob.escape(parent + name), own
        else:
            yield from _grouped(f"{parent}{name}/", own)
    yield from _apart(glob.escape(parent), loose)


def _apart(prefix: str, files: list[InputFile]) -> Iterator[tuple[str, list[InputFile]]]:
    """Tables each alone, since their columns may differ; other files by their ending."""
    by_ending = defaultdict(list)
    for file in files:
        ending = "".join(PurePosixPath(file.name).suffixes[-2 if file.compression else -1 :])
        by_ending[ending].append(file)
    for ending, own in by_ending.items():
        sections = {_section_in(file.name) for file in own}
        if len(own) <= _FEW_FILES and (
            own[0].format in (*WITH_OWN_FIELDS, *ARCHIVES) or len(sections) > 1 or len(own) == 1
        ):
            yield from ((glob.escape(file.name), [file]) for file in own)
        else:
            yield f"{prefix}*{ending}", own


def _described(path: str, files: list[InputFile]) -> Iterator[tuple[Found, list[InputFile]]]:
    tables = [file for file in files if file.format in (*WITH_OWN_FIELDS, *ARCHIVES)][:_FEW_FILES]
    spread = files[:: -(-len(files) // _PEEKS)]
    peeks = [peek(file) for file in {f.name: f for f in (*tables, *spread)}.values()]
    readable = [seen for seen in peeks if seen.texts]
    mixed = len({seen.text_field for seen in readable}) > 1 or any(s.stops_a_build for s in peeks)
    if mixed and len(files) > 1 and "*" not in path:
        for pattern, own in _apart(f"{path}/**/", files):
            yield from _described(pattern, own)
        return
    words = set(re.findall(r"[a-z0-9]+", path.lower()))
    is_web = bool(words & _known_names()[1]) or any(file.format == "warc" for file in files)
    name = re.sub(r"[^\w-]+", "-", re.sub(r"(?<=\w)\.[^/]*$", "", path)).strip("-") or "files"
    section = _section_in(files[0].name)
    source = Found(name, path, len(files), section, "web" if is_web else "edited")
    if readable:
        source.texts = [text for seen in readable for text in seen.texts]
        source.keys = _keys(readable)
    elif len(peeks) == len(files):
        source.problem = peeks[0].problem
    yield source, files


def _keys(peeks: list[Peek]) -> dict[str, Any]:
    fields = set().union(*(seen.fields for seen in peeks))
    keys: dict[str, Any] = {"text": peeks[0].text_field} if peeks[0].text_field != "text" else {}
    if spellings := fields & {"licence", "license"}:
        keys["license"] = {"column": max(spellings)}
    keys |= {"section": {"column": "section"}} if "section" in fields else {}
    return keys | ({"group": "work"} if "work" in fields else {})
