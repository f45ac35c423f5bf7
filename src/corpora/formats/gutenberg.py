"""Project Gutenberg's header, credits and licence, which are no part of a book."""

import re

from corpora.formats import Fields, document

_START = re.compile(r"\*{3} ?START OF TH(?:E|IS) PROJECT GUTENBERG[^*]{0,400}\*{3}", re.I)
_END = re.compile(
    r"\n\W{0,8}(?:END OF TH(?:E|IS) PROJECT GUTENBERG|End of (?:the )?Project Gutenberg)"
)
_CREDITS = re.compile(
    r"\s*(?:Produced by|E-?text prepared by|This e-?book was produced by)"
    r"(?:(?s:.{0,500}?)\n\s*\n|.{0,500}\n)"
)
_ITALICS = re.compile(r"_([^_]{1,2000})_")
_HEADER_WITHIN = 20_000


def is_gutenberg(text: str) -> bool:
    head = text[:_HEADER_WITHIN]
    return "GUTENBERG" in head and _START.search(head) is not None


def without_licence(fields: Fields) -> Fields:
    """The book alone. Its title and author are taken from the header, where there is one."""
    text = fields["text"]
    if not is_gutenberg(text) or not (start := _START.search(text)):
        return fields
    header, book = text[: start.start()], text[start.end() :]
    if end := _END.search(book):
        book = book[: end.start()]
    if thanks := _CREDITS.match(book):
        book = book[thanks.end() :]
    named = {name: re.search(rf"(?mi)^{name}: *(.+)", header) for name in ("title", "author")}
    provenance = {name: match[1] for name, match in named.items() if match}
    if number := re.search(r"(?i)\[e(?:book|text) #(\d+)\]", header):
        provenance["url"] = f"https://www.gutenberg.org/ebooks/{number[1]}"
    # A file's own date is that of the transcription.
    kept = {name: value for name, value in fields.items() if name != "date"}
    return kept | document(_ITALICS.sub(r"\1", book).strip(), **provenance)
