"""Writing the draft: its language, its design and its comments."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import yaml

from corpora.build.run import build_corpus
from corpora.clean.identifiers import identifier
from corpora.columns import TEXT
from corpora.disk import write_whole
from corpora.draft.sources import Found, find_sources
from corpora.errors import CorporaError, InputError, listing
from corpora.progress import Progress
from corpora.read.inventory import find_files
from corpora.recipe.designs import shipped_designs
from corpora.recipe.model import Recipe
from corpora.store.manifest import MANIFEST, is_manifest

# With so little text, whole documents may not come near the shares, so the design is tried first.
_TRIAL_BYTES = 24 << 20
_HEAD = """\
# Written by `corpora init`. Paths are relative to this file.
name: {name}
language: {language}
# The share of each section: {designs}, your own as in
# {{press: 60, fiction: 40}}, or natural to take all that there is.
design: {design}
size: max                    # or a number of tokens, such as 200M
tokenizer: {{train: 32768}}    # or a tokenizer.json, or a hub name
heldout: 0.5%                # of each section, for validation

# kind: `edited` for published text, `web` for crawled pages, which get stricter rules.
# section: a name, {{column: FIELD}}, or auto to have a classifier sort the documents.
# Add each source's `license`, and `share: true` if its text may be shown in reports and exports.
sources:
"""


@dataclass(frozen=True)
class DraftSource:
    name: str
    section: str
    kind: str
    files: int


@dataclass(frozen=True)
class Draft:
    """The recipe that was written."""

    path: Path
    language: str
    design: str
    sources: list[DraftSource]
    notes: list[str]


def init_recipe(
    folder: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    language: str | None = None,
    progress: Progress | None = None,
) -> Draft:
    """Write a recipe for the files in `folder`; by default as recipe.yaml in it.

    Raises `InputError` if that file exists, or if there is no text.
    """
    root, path = Path(folder).absolute(), Path(out or Path(folder, "recipe.yaml"))
    if not root.is_dir():
        raise InputError(f"{folder} is not a folder. Name the one that holds your sources.")
    if path.exists():
        raise InputError(f"{path} is there already. Move it, or give --out another file.")
    sources, size, notes = _look_at(root, language)
    usable = [source for source in sources if not source.problem]
    notes += [f"Left out {source.path}: {source.problem}" for source in sources if source.problem]
    if not usable:
        raise InputError("\n".join([f"{folder} holds no text that can be read.", *notes]))
    language = language or _language(usable)
    prefix = os.path.relpath(root, path.absolute().parent)
    design = _design(usable)

    def text() -> str:
        designs = ", ".join(shipped_designs())
        head = _HEAD.format(
            name=_plain(root.resolve().name), language=language, design=design, designs=designs
        )
        return head + "".join(_entry(source, design, prefix) for source in sources)

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, text())
        if design != "natural" and size < _TRIAL_BYTES and (failure := _trial(path, progress)):
            notes.append(f"The folders fit `design: {design}`, but the text does not: {failure}")
            design = "natural"
            write_whole(path, text())
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}. Give --out a file that you may write."
        ) from None
    notes.append(f"Language: {language}. Design: {design}.")
    rows = [DraftSource(s.name, _plain(_section(s, design)), s.kind, s.files) for s in usable]
    return Draft(path, language, design, rows, notes)


def _look_at(root: Path, language: str | None) -> tuple[list[Found], int, list[str]]:
    everything = {"name": root.name or "files", "path": ".", "kind": "edited"}
    settings = {"language": language or "en", "design": "natural", "sources": [everything]}
    recipe = Recipe.parse(settings, root, "init")
    found = find_files(recipe.sources[0], recipe)
    manifests = (file for file in found.files if file.name.endswith(MANIFEST))
    built = tuple(f.name.removesuffix(MANIFEST) for f in manifests if is_manifest(Path(f.path)))
    files = [file for file in found.files if not file.name.startswith(built) and file.size]
    sources, on_tables = find_sources(root, files, found.skipped)
    tables = {source.keys.get("metadata") for source in sources}
    skipped = [n for n in found.skipped if not n.startswith(built) and n not in tables]
    notes = (
        [f"{len(skipped):,} skipped, in no known format: {listing(skipped, 5)}"] if skipped else []
    )
    return sources, sum(file.size for file in files), notes + on_tables


def _language(sources: list[Found]) -> str:
    """Each source has a vote for each of its files, up to ten."""
    model, votes = identifier(None), Counter[str]()
    for source in sources:
        windows = [text[len(text) // 3 :][:1000] for text in source.texts if text.strip()]
        for label in model.identify(pa.array(windows, TEXT))[0] if windows else ():
            votes[model.labels[label]] += -(-1000 * min(source.files, 10) // len(windows))
    if not votes:
        raise InputError("The files' language cannot be told. Give --language.")
    return votes.most_common(1)[0][0]


def _design(sources: list[Found]) -> str:
    sections = {source.section for source in sources}
    fitting = [name for name, shares in shipped_designs().items() if sections >= set(shares)]
    return max(fitting, key=lambda name: len(shipped_designs()[name]), default="natural")


def _trial(recipe: Path, progress: Progress | None) -> str | None:
    try:
        with TemporaryDirectory() as folder:
            build_corpus(recipe, folder, progress=progress)
    except CorporaError as error:
        return str(error).splitlines()[0].partition(". ")[0]
    return None


def _section(source: Found, design: str) -> Any:
    if design == "natural":
        own = source.section or ("general" if source.kind == "edited" else "web")
    else:
        own = source.section if source.section in shipped_designs()[design] else "auto"
    column = source.keys.get("section")
    return column | {"otherwise": own} if column else own


def _plain(value: Any) -> str:
    text = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=1 << 20)
    return text.strip()[1:-1]


def _entry(source: Found, design: str, prefix: str) -> str:
    keys = {"name": source.name, "path": source.path, "kind": source.kind} | source.keys
    keys["section"] = _section(source, design)
    for key in {"path", "metadata"} & set(keys):
        keys[key] = os.path.normpath(os.path.join(prefix, keys[key]))
    lines = [f"{' ' if n else '-'} {key}: {_plain(keys[key])}" for n, key in enumerate(keys)]
    if source.problem:
        lines = [f"# {line}" for line in (f"Left out: {' '.join(source.problem.split())}", *lines)]
    return "".join(f"  {line}\n" for line in lines)
