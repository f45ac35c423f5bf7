"""HTML: a page's main text, or the whole of a document that is not a page of a site."""

import re

from lxml import etree

from corpora.formats import Fields, Unreadable, document
from corpora.formats.gutenberg import is_gutenberg, without_licence
from corpora.formats.markup import Element, Vocabulary, first, named, paragraphs

# The first kind is left out only if it is as short as a number, and the second if it has links.
_ROLE = re.compile(
    r"(?:^| )(?:doc-)?(?:(?P<mark>pagebreak|pagenum|pageno|noteref|backlink|fnanchor|headerlink)|"
    r"(?P<menu>toc|landmarks|page-list|navigation|index)|(?P<verse>line|verse|i\d)|tnote|transnote)"
    r"(?: |$)"
)
_MARK_CHARACTERS = 16
_ROLES = [
    etree.XPath(f"//@{name}", namespaces={"epub": "http://www.idpf.org/2007/ops"})
    for name in ("class", "role", "epub:type")
]
_HTML = Vocabulary(
    blocks=named(
        "p div h1 h2 h3 h4 h5 h6 li dt dd tr br hr blockquote section article aside header "
        "footer figcaption caption address table"
    ),
    skipped=named("title script style nav noscript template form svg rt omitted"),
    spaced=named("td th"),
    more="""<xsl:template match="x:pre" priority="5"><xsl:value-of
        select="concat('&#x7f;', translate(., '&#10;', '&#x7f;'), '&#x7f;')"/>
        </xsl:template>""",
)
# A book has next to no links; the extractor for pages would drop its verse and short chapters.
_MAX_LINKED_SHARE = 0.02
_MENU_LINKS = 10


def parse(data: bytes, encoding: str | None) -> list[Fields]:
    tree = _tree(data, encoding)
    menus = (menu.iter("a") for menu in tree.iter("nav", "header", "footer"))
    exits = sum(link.get("href", "#")[:1] != "#" for links in menus for link in links)
    if exits >= _MENU_LINKS:
        return [_main_text(tree)]
    text, linked = whole_text(tree), linked_length(tree, outward=True)
    if (exits or linked > _MAX_LINKED_SHARE * len(text)) and not is_gutenberg(text):
        page = _main_text(_tree(data, encoding))
        # The extractor takes the first of several stories for the only one.
        if 2 * len(page["text"]) > len(text) or 10 * linked > len(text):
            return [page]
    whole = document(
        text,
        title=first(tree, "head/title"),
        author=first(tree, _meta("author"), _meta("dc.creator")),
        date=first(tree, _meta("date"), _meta("dc.date"), _meta("article:published_time")),
        url=first(tree, "head/link[@rel='canonical']/@href"),
    )
    return [without_licence(whole)]


def parse_page(data: bytes, encoding: str | None) -> list[Fields]:
    """A crawled page."""
    return [_main_text(_tree(data, encoding))]


def whole_text(root: Element) -> str:
    """All but page numbers, note marks and navigation, which are taken out of the tree."""
    roles = [role for path in _ROLES for role in path(root)]
    known = {role: match for role in set(roles) if (match := _ROLE.search(role))}
    for role in (role for role in roles if role in known) if known else ():
        element, kind = role.getparent(), known[role].lastgroup
        if kind == "mark" and len("".join(element.itertext()).strip()) > _MARK_CHARACTERS:
            continue
        if kind == "menu" and 4 * linked_length(element) < len("".join(element.itertext())):
            continue
        if element.getparent() not in (None, root):
            _rename(element, "div" if kind == "verse" else "omitted")
    for raised in root.iter("{*}sup"):
        if etree.QName(raised.getparent()).localname == "a" or raised.find("{*}a") is not None:
            _rename(raised, "omitted" if len("".join(raised.itertext())) <= 5 else "sup")
    return paragraphs(root, _HTML)


def _rename(element: Element, name: str) -> None:
    element.tag = etree.QName(etree.QName(element).namespace, name)


def linked_length(root: Element, outward: bool = False) -> int:
    """The characters in links; with `outward`, in those that lead to other files."""
    links = (a for a in root.iter("{*}a") if a.get("href", "#")[:1] != "#" or not outward)
    return sum(len("".join(a.itertext()).strip()) for a in links if a.get("href"))


def _meta(name: str) -> str:
    lower = "translate(concat(@name, @property), 'ACDT', 'acdt')"
    return f"head/meta[{lower}='{name}']/@content"


def _tree(data: bytes, encoding: str | None) -> Element:
    from lxml.html import HTMLParser, document_fromstring
    from trafilatura.utils import decode_file

    text = data.decode(encoding, "replace") if encoding else decode_file(data)
    parser = HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    if not text.strip():
        raise Unreadable("not_text", "the page is empty")
    return document_fromstring(text.removeprefix("\ufeff").encode(), parser)


def _main_text(tree: Element) -> Fields:
    from trafilatura import bare_extraction

    dates = {"extensive_search": False, "original_date": True}
    page = bare_extraction(
        tree, fast=True, include_comments=False, with_metadata=True, date_extraction_params=dates
    )
    if page is None or isinstance(page, dict):
        return document("")
    found = {name: getattr(page, name) for name in ("title", "author", "date", "url")}
    return document(page.text or "", **found)
