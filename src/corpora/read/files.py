"""Finding a source's files, and opening them."""

import errno
import glob
import os
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import pyarrow as pa

from corpora.disk import stamp
from corpora.engine.fingerprint import fingerprint
from corpora.errors import InputError, listing
from corpora.read.endings import FORMATS, kind_of
from corpora.read.hub_layouts import language_folder
from corpora.recipe.model import Recipe
from corpora.recipe.source import Format, Source
from corpora.remote import RemoteFile, is_remote, open_filesystem, retried

# Text packs to a quarter of its size, and XML to a tenth.
MAX_EXPANSION, FREE_BYTES = 200, 512 << 20
_USUAL_COMPRESSION, _MEASURED_BYTES = 3, 2 << 20
_HUB_HINT = " A data set is hf://datasets/OWNER/NAME, and a gated one needs HF_TOKEN."
# The size, the version and perhaps the digest of each path.
_Found = dict[str, tuple[int, str, str | None]]


class Damaged(InputError):
    """A file's own bytes are at fault."""


@dataclass(frozen=True)
class InputFile:
    """One file of a source."""

    path: str
    name: str
    """The path below the source's folder, which stays the same when the folder moves."""
    size: int
    stamp: str
    format: Format
    compression: str | None
    encoding: str | None
    filesystem: Any = None
    """An fsspec file system, unless the file is local."""
    text_field: str = "text"
    stated_format: Format | None = None
    sha256: str | None = None
    """Its digest, where the server tells it."""
    archive: "InputFile | None" = None
    """The archive that it was copied out of."""
    added_fields: dict[str, Any] = field(default_factory=dict)
    """What the source's side table says of it."""

    @property
    def place(self) -> str:
        """What to call it in a message."""
        if not self.archive:
            return self.path
        return self.archive.path + self.name.removeprefix(self.archive.name)

    def member(
        self, path: str, name: str, size: int, kind: Format, compression: str | None
    ) -> "InputFile":
        """A file that this one holds."""
        own: dict[str, Any] = {"path": path, "name": name, "size": size, "format": kind}
        archive = self.archive or self
        return replace(self, compression=compression, filesystem=None, archive=archive, **own)

    @contextmanager
    def open(self) -> Iterator[pa.NativeFile]:
        """The bytes as they are stored. Faults while reading become errors that name the file."""
        try:
            if self.filesystem is None:
                stream = pa.OSFile(os.fsencode(self.path))
            else:
                stream = pa.PythonFile(self.filesystem.open(self.path, "rb"), mode="r")
            with stream:
                yield stream
        except UnicodeError:
            raise InputError(
                f"{self.place}: not valid {self.encoding or 'UTF-8'}. Correct the source's "
                "`encoding`."
            ) from None
        except (OSError, pa.ArrowException) as error:
            if _is_about_our_disk(error):
                raise
            # A fault of the system, which may pass, says nothing about the file's content.
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                raise InputError(
                    f"{self.place}: {os.strerror(error.errno or 0)}. Check the file and its disk, "
                    "then run the same command again."
                ) from None
            raise self.damaged(str(error).splitlines()[0]) from None

    def unpacked(self, stream: pa.NativeFile) -> pa.NativeFile:
        """The stream, decompressed if the file's name says so."""
        return pa.CompressedInputStream(stream, self.compression) if self.compression else stream

    def has_changed(self) -> bool:
        """Since it was listed. A remote file without any sign of its version cannot tell."""
        if self.filesystem is None:
            return stamp(self.path) != self.stamp
        store = self.filesystem.inner
        store.invalidate_cache(self.path)
        now = _version(retried(self.path, partial(store.info, self.path)))
        return (
            bool(now)
            and now.partition("=")[0] == self.stamp.partition("=")[0]
            and now != self.stamp
        )

    def require_sane_size(self, unpacked: int) -> None:
        """Raises `InputError` for a decompression bomb."""
        if unpacked > FREE_BYTES + MAX_EXPANSION * self.size:
            raise InputError(
                f"{self.place}: it unpacks to over {MAX_EXPANSION} times its size. If it is sound, "
                "unpack it yourself."
            )

    def unpacked_size(self) -> int:
        """Measured for a small file, which may hide any amount; a guess for a large one."""
        if not self.compression or self.size > _MEASURED_BYTES:
            return self.size * (_USUAL_COMPRESSION if self.compression else 1)
        size = 0
        with self.open() as stream:
            unpacked = self.unpacked(stream)
            while block := unpacked.read_buffer(1 << 18):
                self.require_sane_size(size := size + len(block))
        return size

    def damaged(self, cause: str) -> InputError:
        """The error for a file that cannot be read to its end."""
        return Damaged(
            f"{self.place}: cannot be read to its end; it is truncated, corrupt or not "
            f"{self.compression or self.format} ({cause}). Fetch it again, or move it out of the "
            "source."
        )


@dataclass(frozen=True)
class _Patient:
    """A file system whose files survive a broken connection."""

    inner: Any

    def open(self, path: str, mode: str) -> RemoteFile:
        return RemoteFile(self.inner, path)


def _is_about_our_disk(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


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
            mark = _version(entry) or uuid4().hex
            found[path] = (entry["size"] or 0, mark, getattr(entry.get("lfs"), "sha256", None))
    return root, found


_VERSION_KEYS = ("ETag", "etag", "md5Hash", "blob_id", "CRC", "mtime", "LastModified", "created")


def _version(entry: dict[str, Any]) -> str:
    key = next((key for key in _VERSION_KEYS if entry.get(key)), None)
    return f"{key}={fingerprint(entry['size'], str(entry[key]))}" if key else ""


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
