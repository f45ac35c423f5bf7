"""What all XML and HTML formats share: safe parsing, and the way from elements to paragraphs."""

import re
from dataclasses import dataclass
from functools import lru_cache
from html.entities import html5
from typing import Any
from xml.sax.saxutils import quoteattr

from lxml import etree

from corpora.formats import Unreadable

Element = Any
# DEL stands for the end of a paragraph, since line ends in the source mean nothing.
_PARAGRAPH = "&#x7f;"
_TO_LINES = bytes.maketrans(b"\n\t\r\x7f", b"   \n")
_SPACES = re.compile(b"  +")


@dataclass(frozen=True)
class Vocabulary:
    """What a format's elements mean, as XSLT patterns in which `x:` is the root's namespace."""

    blocks: str
    """Each is a paragraph."""
    skipped: str
    spaced: str
    """Set off by spaces, like the cells of a table."""
    notes: str = "none"
    """The name of the elements that are moved out of their sentences, to the end."""
    more: str = ""
    """Further templates."""


def named(names: str) -> str:
    """The pattern for elements of these names."""
    return "|".join(f"x:{name}" for name in names.split())


def parse_xml(data: bytes, encoding: str | None = None) -> Element:
    """The root element. No file or address that the XML names is ever opened."""
    root = _parsed(data, encoding, False)
    if not (dtd := root.getroottree().docinfo.internalDTD):
        return root
    declared = {entity.name: entity for entity in dtd.entities()}
    used = {reference.name for reference in root.iter(etree.Entity)}
    if outside := sorted(n for n in used if n in declared and declared[n].system_url):
        raise Unreadable("corrupt", f"the external entity &{outside[0]}; is not read; inline it")
    if used & set(declared):
        return _parsed(data, encoding, "internal")
    # The usual DTDs define HTML's names for characters.
    for reference in root.iter(etree.Entity):
        if (character := html5.get(f"{reference.name};")) is None:
            raise Unreadable("corrupt", f"the entity {reference.text} is not defined in the file")
        reference.tail = character + (reference.tail or "")
    etree.strip_elements(root, etree.Entity, with_tail=False)
    return root


def _parsed(data: bytes, encoding: str | None, entities: Any) -> Element:
    parser = etree.XMLParser(
        encoding=encoding, resolve_entities=entities, no_network=True, collect_ids=False
    )
    try:
        return etree.fromstring(data.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        problem = " ".join(error.msg.split())
        if "encoding" in problem.lower():
            raise Unreadable("encoding", f"{problem}; set `encoding`") from None
        raise Unreadable("corrupt", f"not well-formed XML: {problem}") from None


def paragraphs(element: Element, vocabulary: Vocabulary) -> str:
    """The element's text, one paragraph a line."""
    has_notes = next(element.iter(f"{{*}}{vocabulary.notes}"), None) is not None
    result = _stylesheet(vocabulary, etree.QName(element).namespace, has_notes)(element)
    data = bytes(result).translate(_TO_LINES)
    if b"\xc2" in data:
        data = data.replace("\xa0".encode(), b" ").replace("\xad".encode(), b"")
    data = b"\n".join(filter(None, map(bytes.strip, data.split(b"\n"))))
    return (_SPACES.sub(b" ", data) if b"  " in data else data).decode()


def first(element: Element, *paths: str) -> str | None:
    """The text at the first of these XPaths that has any."""
    return next((found[0] for path in paths if (found := every(element, path))), None)


def every(element: Element, path: str) -> list[str]:
    """The texts at an XPath. Parts such as forename and surname are set off by spaces."""
    namespace = etree.QName(element).namespace
    found = element.xpath(_bound(path, namespace), namespaces={"x": namespace or "none"})
    return [text for text in map(_own_text, found) if text.strip()]


def _own_text(found: Any) -> str:
    if isinstance(found, str):
        return str(found)
    return ("" if (found.text or "").strip() else " ").join(found.itertext())


def _bound(source: str, namespace: str | None) -> str:
    return source if namespace else re.sub(r"\bx:", "", source)


@lru_cache(maxsize=256)
def _stylesheet(vocabulary: Vocabulary, namespace: str | None, has_notes: bool) -> Any:
    inside = "<xsl:apply-templates/>"
    space, end = "<xsl:text> </xsl:text>", _PARAGRAPH
    templates = f"""
        <xsl:output method="text" encoding="UTF-8"/>
        <xsl:template match="/">{inside}<xsl:apply-templates select="/*" mode="notes"/>
        </xsl:template>
        <xsl:template match="{vocabulary.blocks}" priority="1">{end}{inside}{end}</xsl:template>
        <xsl:template match="{vocabulary.spaced}" priority="2">{space}{inside}{space}</xsl:template>
        <xsl:template match="x:{vocabulary.notes}" priority="3"/>
        <xsl:template match="{vocabulary.skipped}" priority="4"/>
        {vocabulary.more}"""
    notes = "<xsl:apply-templates select='*' mode='notes'/>" if has_notes else ""
    templates += f"""
        <xsl:template match="*" mode="notes" priority="1">{notes}</xsl:template>
        <xsl:template match="x:{vocabulary.notes}" mode="notes" priority="2">{end}{inside}{notes}
        </xsl:template>
        <xsl:template match="{vocabulary.skipped}" mode="notes" priority="3"/>"""
    source = f"""<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"
        xmlns:x={quoteattr(namespace or "none")}
        xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"
        xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"
        xmlns:mml="http://www.w3.org/1998/Math/MathML"
        >{_bound(templates, namespace)}</xsl:stylesheet>"""
    return etree.XSLT(etree.fromstring(source), access_control=etree.XSLTAccessControl.DENY_ALL)
