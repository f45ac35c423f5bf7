"""EPUB: the chapters of its spine, without the pages that only lead to them."""

import posixpath
from urllib.parse import unquote

from lxml import etree

from corpora.formats import Fields, Unreadable, document
from corpora.formats.gutenberg import without_licence
from corpora.formats.html import linked_length, whole_text
from corpora.formats.isbn import first_isbn, printed_isbn
from corpora.formats.markup import Element, parse_xml
from corpora.formats.package import Package
from corpora.formats.text import decoded

_ENCRYPTION = "META-INF/encryption.xml"
_MAX_LINKED_SHARE = 0.6


def parse(data: bytes, encoding: str | None) -> list[Fields]:
    package = Package(data)
    path = package.xml("META-INF/container.xml").find(".//{*}rootfile").get("full-path")
    book = package.xml(path)
    chapters = _spine(book, posixpath.dirname(path))
    # Fonts are encrypted in many open books too.
    locked = package.xml(_ENCRYPTION).iter("{*}CipherReference") if _ENCRYPTION in package else ()
    if {unquote(entry.get("URI", "")) for entry in locked} & set(chapters):
        raise Unreadable("drm", "its chapters are encrypted; ask for a copy without DRM")
    texts = (_chapter(package.read(name)) for name in chapters)
    text = "\n".join(filter(None, texts))
    if not text:
        raise Unreadable("scanned", "its pages hold no text; run OCR on it")

    def stated(name: str) -> list[str]:
        found = book.iter(f"{{http://purl.org/dc/elements/1.1/}}{name}")
        return [entry.text for entry in found if entry.text]

    identifiers = stated("identifier") + stated("source")
    fields = document(
        text,
        title="".join(stated("title")[:1]),
        author="; ".join(stated("creator")),
        date="".join(stated("date")[:1]).strip()[:10],
        isbn=first_isbn(identifiers) or printed_isbn(text),
        url=next((name for name in identifiers if name.startswith("http")), None),
        rights="".join(stated("rights")[:1]),
    )
    return [without_licence(fields)]


def _spine(book: Element, folder: str) -> list[str]:
    items = {item.get("id"): item for item in book.iter("{*}item")}
    ordered = (items[reference.get("idref")] for reference in book.iter("{*}itemref"))
    return [
        posixpath.normpath(posixpath.join(folder, unquote(item.get("href"))))
        for item in ordered
        if "html" in item.get("media-type", "html") and "nav" not in item.get("properties", "")
    ]


def _chapter(data: bytes) -> str:
    """Nothing, for a table of contents or an index: they have a link on most lines."""
    text = whole_text(page := _page(data))
    many_links = 2 * data.count(b"<a ") > text.count("\n")
    return "" if many_links and linked_length(page) > _MAX_LINKED_SHARE * len(text) else text


def _page(data: bytes) -> Element:
    try:
        return parse_xml(data)
    except Unreadable:
        # Reading devices forgive what XML does not, and so many books need it.
        page = etree.HTML(
            decoded(data, None).replace(" epub:type=", " role=").encode(),
            etree.HTMLParser(encoding="utf-8"),
        )
        return etree.Element("html") if page is None else page
