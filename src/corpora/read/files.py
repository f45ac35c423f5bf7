"""An input file, and how it is opened and unpacked."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import pyarrow as pa

from corpora.disk import stamp
from corpora.engine.fingerprint import fingerprint
from corpora.errors import InputError
from corpora.recipe.source import Format
from corpora.remote import retried

# Text packs to a quarter of its size, and XML to a tenth.
MAX_EXPANSION, FREE_BYTES = 200, 512 << 20
_USUAL_COMPRESSION, _MEASURED_BYTES = 3, 2 << 20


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
        now = version_of(retried(self.path, partial(store.info, self.path)))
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

    @property
    def is_plain(self) -> bool:
        """Whether its bytes are its UTF-8 text, so that a reader can jump into it."""
        return not self.compression and self.encoding in (None, "utf-8")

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


def _is_about_our_disk(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


_VERSION_KEYS = ("ETag", "etag", "md5Hash", "blob_id", "CRC", "mtime", "LastModified", "created")


def version_of(entry: dict[str, Any]) -> str:
    key = next((key for key in _VERSION_KEYS if entry.get(key)), None)
    return f"{key}={fingerprint(entry['size'], str(entry[key]))}" if key else ""
