"""Object storage and other fsspec file systems, whose faults are tried again."""

import io
import time
from collections.abc import Callable
from typing import Any, TypeVar

from corpora.errors import CorporaError, InputError, require_extra

_Result = TypeVar("_Result")
PAUSES = (0.5, 2, 5, 15, 40)
_LASTING = (FileNotFoundError, PermissionError, NotImplementedError, ValueError, CorporaError)
_BLOCK = 4 << 20


def is_remote(path: object) -> bool:
    return "://" in str(path) and not str(path).startswith("file://")


def open_filesystem(url: str) -> tuple[Any, str]:
    """The file system of a URL, and the path in it. Its listings are never cached."""
    import fsspec

    if url.startswith(("s3://", "s3a://")):
        require_extra("s3", "s3fs")
    try:
        filesystem, path = fsspec.url_to_fs(url)
    except Exception as error:  # Each back end has exceptions of its own.
        raise InputError(f"Cannot open {url} ({error}). Check the address.") from None
    filesystem.invalidate_cache()
    return filesystem, path


def retried(place: str, attempt: Callable[[], _Result]) -> _Result:
    """Raises `CorporaError` and never `InputError`, so that no document is blamed for a network."""
    for pause in (*PAUSES, None):
        try:
            return attempt()
        except Exception as error:
            status = getattr(error, "status", None) or 500
            refused = (status < 500 and status not in (408, 429)) or "Credentials" in type(
                error
            ).__name__
            refused = refused or type(error).__name__ == "FileExpired"  # It changed on S3.
            if pause is None or refused or isinstance(error, _LASTING):
                raise Unreachable(place, error) from None
            time.sleep(pause)
    raise AssertionError


class Unreachable(CorporaError):
    """Remote storage failed, or refused. From a worker it arrives as its message alone."""

    def __init__(self, place: str, error: Exception | None = None) -> None:
        self.cause = f"{type(error).__name__}: {str(error).strip()[:200]}"
        remedy = "Check the storage and your credentials, then run the same command again."
        super().__init__(f"{place} cannot be reached ({self.cause}). {remedy}" if error else place)


class RemoteFile(io.RawIOBase):
    """A file that is opened again where it was, if its connection breaks."""

    def __init__(self, filesystem: Any, path: str) -> None:
        self._filesystem, self._path, self._position = filesystem, path, 0
        self._file: Any = None

    def _attempt(self, action: Callable[[Any], _Result]) -> _Result:
        def attempt() -> _Result:
            file, self._file = self._file, None
            if file is None:
                file = self._filesystem.open(self._path, "rb", block_size=_BLOCK)
                if self._position:
                    file.seek(self._position)
            result = action(file)
            self._file, self._position = file, file.tell()
            return result

        return retried(self._path, attempt)

    def read(self, size: int = -1) -> bytes:
        return self._attempt(lambda file: bytes(file.read(size)))

    def seek(self, offset: int, whence: int = 0) -> int:
        self._attempt(lambda file: file.seek(offset, whence))
        return self._position

    def tell(self) -> int:
        return self._position

    def readable(self) -> bool:
        return True

    seekable = readable

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        super().close()
