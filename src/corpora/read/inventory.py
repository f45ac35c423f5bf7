"""Finding a source's files."""

import glob
import os
import posixpath
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from corpora.disk import stamp
from corpora.errors import InputError, listing
from corpora.read.endings import FORMATS, kind_of
from corpora.read.files import InputFile, version_of
from corpora.read.hub_layouts import language_folder
from corpora.recipe.model import Recipe
from corpora.recipe.source import Source
from corpora.remote import RemoteFile, is_remote, open_filesystem, retried

_HUB_HINT = " A data set is hf://datasets/OWNER/NAME, and a gated one needs HF_TOKEN."
# The size, the version and perhaps the digest of each path.
_Found = dict[str, tuple[int, str, str | None]]


@dataclass(frozen=True)
class _Patient:
    """A file system whose files survive a broken connection."""

    inner: Any

    def open(self, path: str, mode: str) -> RemoteFile:
        return RemoteFile(self.inner, path)


@dataclass(frozen=True)
class Inventory:
    """What a source's path matched."""

    files: list[InputFile]
    skipped: list[str]
    """Names of the files in no known format."""
    folder: str
    """What the files' names are relative to."""


def find_files(source: Source, recipe: Recipe, out: Path | str | None = None) -> Inventory:
    """The source's files in order of name, leaving out hidden ones and the folder `out`."""
    try:
        if is_remote(source.path):
            filesystem, pattern = open_filesystem(source.path)
            if source.path.startswith("hf://"):
                pattern = language_folder(filesystem, pattern, recipe.language.code)
            inside = (f"{open_filesystem(str(out))[1].rstrip('/')}/",) if is_remote(out) else ()
            root, found = retried(source.path, partial(_remote, filesystem, pattern, inside))
            filesystem = _Patient(filesystem)
        else:
            filesystem, pattern = None, os.path.expanduser(source.path.removeprefix("file://"))
            root, found = _local(pattern, recipe.folder, out if isinstance(out, Path) else None)
    except Exception as error:  # Each fsspec back end has exceptions of its own.
        cause = getattr(error, "cause", error)
        raise InputError(
            f"Source '{source.name}': cannot list {source.path} ({cause}). Check the path, and "
            "that you may read it." + _HUB_HINT * source.path.startswith("hf://")
        ) from None
    files, skipped = [], []
    below_root = cache(posixpath.relpath)
    table = source.metadata and os.path.normpath(recipe.resolve(source.metadata))
    for path, (size, version, digest) in sorted(found.items()):
        # The query of a web address is no part of the name, and may hold a key.
        parent, base = posixpath.split(_without_query(path))
        name = posixpath.normpath(f"{below_root(parent or '.', root or '.')}/{base}")
        name = os.fsencode(name).decode(errors="backslashreplace")
        if table and os.path.normpath(path) == table:
            continue
        if kind := kind_of(name, source.format):
            details = (source.encoding, filesystem, source.text, source.format, digest)
            files.append(
                InputFile(path, name, size, version, kind.format, kind.compression, *details)
            )
        else:
            skipped.append(name)
    if not files:
        raise InputError(f"Source '{source.name}': {_why_empty(source, root, skipped, filesystem)}")
    return Inventory(files, skipped, root)


def _without_query(path: str) -> str:
    return path.partition("?")[0] if path.startswith(("http://", "https://")) else path


def _fixed_part(pattern: str) -> str:
    while glob.has_magic(pattern):
        pattern = posixpath.dirname(pattern)
    return pattern


def _local(pattern: str, folder: Path, out: Path | None) -> tuple[str, _Found]:
    if os.path.exists(whole := os.path.join(folder, pattern)):
        root, matches = whole if os.path.isdir(whole) else os.path.dirname(whole), [pattern]
    else:
        root = os.path.join(folder, _fixed_part(pattern))
        matches = glob.glob(pattern, root_dir=folder, recursive=True)
    seen = {os.path.realpath(out)} if out else set()
    inside_out = (os.path.realpath(out) + os.sep,) if out else ()
    found: _Found = {}
    real_folder = cache(os.path.realpath)
    waiting = sorted((os.path.join(folder, match) for match in matches), reverse=True)
    while waiting:
        path = waiting.pop()
        if not os.path.isdir(path):
            if not real_folder(os.path.dirname(path)).startswith(inside_out):
                found[path] = (os.path.getsize(path), stamp(path), None)
        elif (real := os.path.realpath(path)) not in seen:
            seen.add(real)
            names = sorted((name for name in os.listdir(path) if name[0] != "."), reverse=True)
            waiting += [os.path.join(path, name) for name in names]
    return root, found


def _remote(filesystem: Any, pattern: str, left_out: tuple[str, ...]) -> tuple[str, _Found]:
    if glob.has_magic(_without_query(pattern)):
        root, entries = _fixed_part(pattern), filesystem.glob(pattern, detail=True)
    elif (entry := filesystem.info(pattern))["type"] == "file":
        root, entries = posixpath.dirname(_without_query(pattern)), {pattern: entry}
    else:
        root, entries = pattern, filesystem.find(pattern, detail=True)
    found: _Found = {}
    for path, entry in entries.items():
        hidden = "/." in "/" + _without_query(path).removeprefix(root).lstrip("/")
        if entry["type"] == "file" and not hidden and not path.startswith(left_out):
            # With no sign of its version, a file is read again each time.
            mark = version_of(entry) or uuid4().hex
            found[path] = (entry["size"] or 0, mark, getattr(entry.get("lfs"), "sha256", None))
    return root, found


def _why_empty(source: Source, root: str, skipped: list[str], filesystem: Any) -> str:
    if skipped:
        return (
            f"{source.path} holds no file in a known format, only {listing(skipped)}. Known "
            f"endings are {listing(FORMATS)}; set `format` if the files are named otherwise."
        )
    nearby = ""
    if filesystem is None:
        there = next(path for path in (Path(root), *Path(root).parents) if path.is_dir())
        nearby = f" The folder {there} holds: {listing(sorted(os.listdir(there))) or 'nothing'}."
    return f"no file matches {source.path}.{nearby} Correct `path`; it is relative to the recipe."
