"""PDF: the lines of its text layer, with the place and size of each."""

import ctypes
import re
from contextlib import closing
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from corpora.formats import Fields, Unreadable, document
from corpora.formats.isbn import printed_isbn
from corpora.formats.layout import Line, running_text
from corpora.formats.lines import BREAK, with_break

# PDFium ends a line with CR LF, or with U+FFFE in place of a hyphen.
_LINE = re.compile(r"\S[^\r\n\ufffe]*\ufffe?")
# A number that may be a note's mark, and a capital that may have lost the space before it.
_SUSPECT = re.compile(
    r"[0-9A-Z](?:(?<=[a-zà-ÿ][A-Z])"
    r"|(?:(?<=[a-zà-ſά-ώа-џ.,;:”’»)]{3}[0-9])|(?<=\b10[0-9]))[0-9]{0,2}\b)"
)
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_NOTE_NUMBER = re.compile(r"\d{1,3}(?=[^\W\d])")
_MIN_PAGE_CHARACTERS = 40
_LOCKED = (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
_LIGATURES = {"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "\xa0": " "}


def parse(data: bytes, encoding: str | None) -> list[Fields]:
    try:
        book = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in _LOCKED:
            raise Unreadable("drm", "it is encrypted; ask for an open copy") from None
        raise Unreadable("corrupt", "not a whole PDF; fetch it again") from None
    with closing(book):
        pages, pictures = [], 0
        for page in book:
            with closing(page):
                pages.append(lines := _Page(page.get_textpage()).lines())
                if sum(len(line.text) for line in lines) < _MIN_PAGE_CHARACTERS:
                    pictures += any(True for _ in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
        title, author, date = map(book.get_metadata_value, ("Title", "Author", "CreationDate"))
    if 2 * pictures > len(pages) or not any(pages):
        count = pictures or len(pages)
        raise Unreadable("scanned", f"{count} of {len(pages)} pages have no text layer; run OCR")
    text = running_text(pages)
    for ligature, letters in _LIGATURES.items():
        text = text.replace(ligature, letters)
    day = re.search(r"(\d{4})(\d\d)(\d\d)", date)
    fields = document(
        text,
        title=title,
        author=author,
        date=day and day.expand(r"\1-\2-\3"),
        isbn=printed_isbn(text),
    )
    return [fields | ({"pages_without_text": pictures} if pictures else {})]


class _Page:
    """Asking for a character's place is slow, so only a few of each line are asked for."""

    def __init__(self, text_page: Any) -> None:
        self._owner, self._page = text_page, text_page.raw  # The owner keeps the handle open.
        self._box, self._matrix = raw.FS_RECTF(), raw.FS_MATRIX()
        self._box_at, self._matrix_at = ctypes.byref(self._box), ctypes.byref(self._matrix)
        self._text: str = text_page.get_text_range()
        self._aligned = len(self._text) == text_page.count_chars()

    def lines(self) -> list[Line]:
        lines: list[Line] = []
        for match in _LINE.finditer(self._text):
            start, text = match.start(), match[0].rstrip()
            right = self._place(start + len(text) - 1).right
            left, foot = self._place(start).left, self._box.bottom
            size = self._size(start + len(text) // 2 - (text[len(text) // 2] == " "))
            indented = self._text[start - 1 : start] == " "
            text = with_break(self._mended(text, start, size))
            last = lines[-1] if lines else None
            # PDFium starts a new line after a raised character.
            if last and abs(foot - last.foot) < size / 2 and -size < left - last.right < size:
                space = " " * (left - last.right > size / 8)
                lines[-1] = last._replace(text=last.text + space + text, right=right)
            else:
                lines.append(Line(text, left, right, foot, size, indented))
        return lines

    def _mended(self, text: str, start: int, size: float) -> str:
        for suspect in reversed(list(_SUSPECT.finditer(text))):
            at = suspect.start()
            if suspect[0].isdigit():
                if self._size(start + at) < 0.85 * size and self._is_raised(start + at):
                    power = suspect[0].translate(_RAISED) * text[at - 1].isdigit()
                    text = text[:at] + power + text[suspect.end() :]
            elif self._place(start + at).left - self._place(start + at - 1).right > size / 12:
                text = f"{text[:at]} {text[at:]}"
        if (number := _NOTE_NUMBER.match(text)) and self._size(start) < 0.85 * size:
            text = text[number.end() :]
        return (" ".join(text.split()) if "  " in text else text).replace(f" {BREAK}", " -")

    def _is_raised(self, at: int) -> bool:
        return bool(self._place(at).bottom > self._place(at - 1).bottom + 1)

    def _index(self, at: int) -> int:
        if self._aligned:
            return at
        units = len(self._text[:at].encode("utf-16-le")) // 2
        return int(raw.FPDFText_GetCharIndexFromTextIndex(self._page, units))

    def _place(self, at: int) -> Any:
        raw.FPDFText_GetLooseCharBox(self._page, self._index(at), self._box_at)
        return self._box

    def _size(self, at: int) -> float:
        raw.FPDFText_GetMatrix(self._page, index := self._index(at), self._matrix_at)
        scale = abs(self._matrix.d) or abs(self._matrix.c)
        return round(float(raw.FPDFText_GetFontSize(self._page, index) * scale), 1)
