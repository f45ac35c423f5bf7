"""Zip and tar archives. Members are copied out under numbers, never under their own names."""

import lzma
import os
import posixpath
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from corpora.errors import InputError
from corpora.read.endings import ARCHIVES, kind_of
from corpora.read.files import InputFile

MAX_DEPTH = 3
MAX_MEMBERS = 5_000_000
# A name, a size, and the content unless it is a link.
_Entry = tuple[str, int, IO[bytes] | None]
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError)


@dataclass
class _Unpacked:
    bytes: int = 0
    members: int = 0


def members(archive: InputFile, scratch: Path, skipped: list[str]) -> Iterator[InputFile]:
    """Each member in a known format, as a local file. The others' names go to `skipped`."""
    so_far = _Unpacked()
    seen: set[str] = set()
    for member in _unpacked(archive, scratch, skipped, so_far, 1):
        name, copy = member.name, 1
        while name in seen:
            name = f"{member.name} ({(copy := copy + 1)})"
        seen.add(name)
        yield replace(member, name=name)


def _unpacked(
    archive: InputFile, scratch: Path, skipped: list[str], so_far: _Unpacked, depth: int
) -> Iterator[InputFile]:
    def past(limit: str) -> InputError:
        return InputError(f"{archive.place}: {limit}. If it is sound, unpack it yourself.")

    if depth > MAX_DEPTH:
        raise past(f"archives lie more than {MAX_DEPTH} deep in one another")
    with _entries(archive) as entries:
        for inner, size, content in entries:
            so_far.members += 1
            so_far.bytes += size
            if so_far.members > MAX_MEMBERS:
                raise past(f"it has over {MAX_MEMBERS:,} members")
            (archive.archive or archive).require_sane_size(so_far.bytes)
            inner = os.fsencode(inner.removeprefix("./")).decode(errors="backslashreplace")
            name, kind = f"{archive.name}/{inner}", kind_of(inner, archive.stated_format)
            if posixpath.basename(inner).startswith("."):
                continue
            if kind is None or content is None:
                skipped.append(name)
                continue
            path = scratch.with_name(f"{scratch.name}-{so_far.members}")
            with path.open("wb") as copy:
                shutil.copyfileobj(content, copy, 1 << 20)
            member = archive.member(str(path), name, size, *kind)
            if kind.format in ARCHIVES:
                yield from _unpacked(member, scratch, skipped, so_far, depth + 1)
                path.unlink()
            else:
                yield member


@contextmanager
def _entries(archive: InputFile) -> Iterator[Iterator[_Entry]]:
    with archive.open() as stream:
        try:
            yield _zipped(archive, stream) if archive.format == "zip" else _tarred(archive, stream)
        except (*_DAMAGE, NotImplementedError) as error:
            raise archive.damaged(str(error)) from None


def _zipped(archive: InputFile, stream: IO[bytes]) -> Iterator[_Entry]:
    if archive.compression:
        raise InputError(f"{archive.place}: a zip file that is compressed again. Unpack it once.")
    with zipfile.ZipFile(stream) as zipped:
        for entry in zipped.infolist():
            if entry.flag_bits & 1:
                raise InputError(f"{archive.place}: locked with a password. Unpack it yourself.")
            if not entry.is_dir():
                with zipped.open(entry) as content:
                    yield entry.filename, entry.file_size, content


class _WholeHeader(tarfile.TarInfo):
    """tarfile takes an archive that stops between two members for a whole one."""

    @classmethod
    def fromtarfile(cls, tar: tarfile.TarFile) -> "_WholeHeader":
        try:
            return super().fromtarfile(tar)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise EOFError(str(error)) from None


def _tarred(archive: InputFile, stream: IO[bytes]) -> Iterator[_Entry]:
    with tarfile.open(fileobj=archive.unpacked(stream), mode="r|*", tarinfo=_WholeHeader) as tarred:
        while entry := tarred.next():
            tarred.members.clear()  # type: ignore[attr-defined]
            if not entry.isdir():
                yield entry.name, entry.size, tarred.extractfile(entry) if entry.isfile() else None
