"""Word documents, with tracked changes accepted and the notes at the end."""

from corpora.formats import Fields, Unreadable, document
from corpora.formats.isbn import printed_isbn
from corpora.formats.markup import Vocabulary, named, paragraphs
from corpora.formats.package import Package

_WORD = Vocabulary(
    blocks=named("p br cr tr"),
    skipped=named("del moveFrom instrText pPr rPr sdtPr")
    + "|mc:Fallback|x:r[x:rPr/x:vanish[not(@x:val='0' or @x:val='false')]]"
    + "|x:sdt[x:sdtPr/x:docPartObj/x:docPartGallery/@x:val='Table of Contents']"
    + "|x:p[starts-with(x:pPr/x:pStyle/@x:val, 'TOC')]"
    + "|x:p[starts-with(x:pPr/x:pStyle/@x:val, 'Sommario')]"
    + "|x:p[x:hyperlink/x:r/x:instrText[contains(., 'PAGEREF _Toc')]]",
    spaced="x:tab|x:tc/x:p[1]",
    notes="txbxContent",
    more="""<xsl:template match="text()"/><xsl:template match="x:noBreakHyphen">-</xsl:template>
        <xsl:template match="x:t|m:t"><xsl:value-of select="."/></xsl:template>""",
)
_PROPERTIES = "docProps/core.xml"
_OLE = b"\xd0\xcf\x11\xe0"


def parse(data: bytes, encoding: str | None) -> list[Fields]:
    if data.startswith(_OLE):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise Unreadable("drm", "it is locked with a password; ask for an open copy")
        raise Unreadable("corrupt", "it is in Word's old .doc format; save it as .docx")
    package = Package(data)
    relations = package.xml("_rels/.rels")
    main = next(r.get("Target") for r in relations if r.get("Type", "").endswith("/officeDocument"))
    notes = [name for name in ("word/footnotes.xml", "word/endnotes.xml") if name in package]
    texts = (paragraphs(package.xml(name), _WORD) for name in (main.lstrip("/"), *notes))
    if not (text := "\n".join(filter(None, texts))):
        raise Unreadable("scanned", "it holds no text; if its pages are pictures, run OCR on it")
    stated = {"title": "", "creator": "", "created": ""}
    if _PROPERTIES in package:
        properties = package.xml(_PROPERTIES)
        stated = {name: properties.findtext(f"{{*}}{name}", "") for name in stated}
    title, author, date = stated.values()
    return [document(text, title=title, author=author, date=date[:10], isbn=printed_isbn(text))]
