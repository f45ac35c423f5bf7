"""The zip files that EPUB and DOCX are, read within a limit."""

import io
import zipfile

from corpora.formats import MAX_MARKUP_BYTES, Unreadable
from corpora.formats.markup import Element, parse_xml


class Package:
    def __init__(self, data: bytes) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(data))
        self._members = {member.filename.casefold(): member for member in self._zip.infolist()}
        self._room = MAX_MARKUP_BYTES

    def __contains__(self, name: str) -> bool:
        return name.casefold() in self._members

    def read(self, name: str) -> bytes:
        if not (member := self._members.get(name.casefold())):
            raise Unreadable("corrupt", f"{name} is missing from it")
        if member.flag_bits & 1:
            raise Unreadable("drm", "it is locked with a password; ask for an open copy")
        self._room -= member.file_size
        if self._room < 0:
            raise Unreadable("too_large", "over 256 MiB of markup once unpacked; split it")
        with self._zip.open(member) as stream:
            return stream.read(member.file_size)

    def xml(self, name: str) -> Element:
        return parse_xml(self.read(name))
