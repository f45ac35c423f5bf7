"""XML, told apart by its root: TEI (literature), JATS (articles) and Akoma Ntoso (law)."""

import re
from copy import deepcopy

from lxml import etree

from corpora.formats import Fields, Unreadable, document
from corpora.formats.isbn import first_isbn
from corpora.formats.markup import Element, Vocabulary, every, first, named, paragraphs, parse_xml

# Private characters that stand for the end of a printed line, and for one inside a word.
_LINE, _JOIN = "\uf8f0", "\uf8f1"
_BROKEN_WORD = re.compile(f" ?[-¬]? ?{_JOIN} ?|(?<=[^\\W\\d])[-¬] ?{_LINE} ?(?=[^\\W\\d])")
_TEI = Vocabulary(
    blocks=named(
        "p ab head l lg div item row sp speaker u opener closer trailer dateline salute signed "
        "byline titlePart docAuthor docImprint argument epigraph castItem"
    ),
    skipped=named("teiHeader facsimile standOff fw figDesc del listBibl")
    + "|x:choice/x:sic|x:choice/x:abbr|x:choice/x:orig|x:div[@type='contents']",
    spaced=named("cell gap"),
    notes="note",
    more=f"""<xsl:template match="x:lb">{_LINE}</xsl:template>
        <xsl:template match="x:lb[@break='no']|x:pb[@break='no']"
        priority="1">{_JOIN}</xsl:template>
        <xsl:template match="x:choice"><xsl:apply-templates select="*"/></xsl:template>
        <xsl:template match="x:app"><xsl:apply-templates select="(x:lem|x:rdg[not(../x:lem)])[1]"/>
        </xsl:template><xsl:template match="x:w"><xsl:apply-templates/><xsl:if
        test="following-sibling::node()[1][self::x:w]"><xsl:text> </xsl:text></xsl:if>
        </xsl:template>""",
)
_JATS = Vocabulary(
    blocks=named("p title article-title subtitle tr term verse-line disp-formula speaker"),
    skipped=named("ref-list ack object-id alt-text processing-meta front-stub fn/x:label")
    + "|x:xref[@ref-type='fn']|x:sup[x:xref]|x:xref[x:sup]|mml:annotation"
    + "|x:tex-math[../mml:math or contains(., 'documentclass')]",
    spaced=named("label td th break td/x:p list-item/x:label"),
    notes="fn",
    more="""<xsl:template match="x:front" priority="5"><xsl:apply-templates
        select="x:article-meta/x:title-group/x:article-title|x:article-meta/x:abstract"/>
        </xsl:template><xsl:template match="x:front" mode="notes" priority="5"/>
        <xsl:template match="x:sup[not(*)]"><xsl:value-of
        select="translate(., '0123456789-−+', '⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻⁺')"/></xsl:template>""",
)
_AKOMA_NTOSO = Vocabulary(
    blocks=named(
        "p block book part title chapter section subsection article paragraph subparagraph clause "
        "point item alinea indent recital citation tr speech content intro heading"
    ),
    skipped=named("meta toc del noteRef eop"),
    # A number stands on the line of the text that it numbers.
    spaced=named("num td th br eol td/x:p docType docDate docNumber docTitle from"),
    notes="authorialNote",
    more="""<xsl:template match="x:content|x:intro|x:heading" priority="5"><xsl:apply-templates/>
        &#x7f;</xsl:template><xsl:template priority="5"
        match="x:content/x:p|x:intro/x:p|x:item/x:p|x:recital/x:p|x:speech/x:p">
        <xsl:apply-templates/>&#x7f;</xsl:template>""",
)


def parse(data: bytes, encoding: str | None) -> list[Fields]:
    root = parse_xml(data, encoding)
    name = etree.QName(root).localname
    if name in ("teiCorpus", "pmc-articleset"):
        members = root.iter("{*}TEI", "{*}TEI.2") if name == "teiCorpus" else root.iter("article")
        if found := [_one(deepcopy(member)) for member in members]:
            return found
    return [_one(root)]


def _one(root: Element) -> Fields:
    readers = {"TEI": _tei, "TEI.2": _tei, "article": _jats, "akomaNtoso": _akoma_ntoso}
    name = etree.QName(root).localname
    if name not in readers or (name == "article" and root.find("{*}front") is None):
        raise Unreadable("not_text", f"XML with the root <{name}> is not TEI, JATS or Akoma Ntoso")
    return readers[name](root)


def _tei(root: Element) -> Fields:
    text = paragraphs(root, _TEI)
    if _LINE in text or _JOIN in text:
        lines = _BROKEN_WORD.sub("", text).replace(_LINE, " ").split("\n")
        text = "\n".join(filter(None, (" ".join(line.split()) for line in lines)))
    file = "x:teiHeader/x:fileDesc"
    dated = (
        f"{file}/x:sourceDesc//x:bibl[@type='firstEdition']/x:date",
        "x:teiHeader/x:profileDesc/x:creation/x:date",
        f"{file}/x:sourceDesc//x:date",
        f"{file}/x:publicationStmt/x:date",
    )
    return document(
        text,
        title=first(root, f"{file}/x:titleStmt/x:title"),
        author="; ".join(every(root, f"{file}/x:titleStmt/x:author")),
        date=first(root, *(path + part for path in dated for part in ("/@when", ""))),
        isbn=first_isbn(every(root, f"{file}//x:idno")),
        url=first(
            root,
            f"{file}/x:publicationStmt//x:idno[starts-with(., 'http')]",
            f"{file}/x:publicationStmt/x:ref/@target",
        ),
        rights=first(root, f"{file}//x:licence/@target", f"{file}//x:licence"),
    )


def _jats(root: Element) -> Fields:
    meta = "x:front/x:article-meta"
    authors = root.findall("{*}front/{*}article-meta/{*}contrib-group/{*}contrib")
    names = (
        " ".join(every(author, ".//x:given-names") + every(author, ".//x:surname|x:collab"))
        for author in authors
        if author.get("contrib-type", "author") == "author"
    )
    day = (first(root, f"{meta}/x:pub-date[1]/x:{unit}") for unit in ("year", "month", "day"))
    doi = first(root, f"{meta}/x:article-id[@pub-id-type='doi']")
    return document(
        paragraphs(root, _JATS),
        title=first(root, f"{meta}/x:title-group/x:article-title"),
        author="; ".join(filter(None, names)),
        date="-".join(part.strip().zfill(2) for part in day if part),
        isbn=first_isbn(every(root, "x:front//x:isbn")),
        url=doi and f"https://doi.org/{doi.strip()}",
        rights=first(root, f"{meta}//x:license/@*[local-name()='href']"),
    )


def _akoma_ntoso(root: Element) -> Fields:
    work = "*/x:meta/x:identification/x:FRBRWork"
    return document(
        paragraphs(root, _AKOMA_NTOSO),
        title=first(root, "*/x:preface//x:docTitle", "*/x:coverPage//x:docTitle", "*//x:longTitle"),
        date=first(root, f"{work}/x:FRBRdate/@date"),
        id=first(root, f"{work}/x:FRBRuri/@value"),
    )
