import io
import re
from itertools import pairwise

import docx
import publications as made
import pytest
from samples import DATA, needs_data, prose

from corpora.formats import Unreadable, sandbox
from corpora.formats.layout import Line, running_text
from corpora.formats.lines import BREAK, joined, unwrapped

TEXTS = [prose(n, 70 + 9 * n) for n in range(12)]
A, B, C = TEXTS[:3]


def parsed(kind, data, encoding=None):
    data = data.encode() if isinstance(data, str) else data
    (fields,) = sandbox.parse_apart(f"corpora.formats.{kind}:parse", data, encoding)
    return fields


def reason(kind, data):
    with pytest.raises(Unreadable) as refusal:
        parsed(kind, data)
    return refusal.value.args[0]


def test_epub():
    first = f'<h1>Uno</h1><p>Perch&eacute; <i>no</i>?<a epub:type="noteref">1</a></p>{A}'
    contents = '<p><a href="a.xhtml">Capitolo primo</a></p>'
    second = f'<p>ca<span epub:type="pagebreak">7</span>sa<br>{B}</p>'
    assert parsed("epub", made.epub([contents, first, second.replace("<br>", "<br/>")])) == {
        "text": f"Uno\nPerché no?\n{A}\ncasa\n{B}",
        "title": "Il faro",
        "author": "Ada Neri",
        "date": "1999-05-01",
        "isbn": made.ISBN,
    }
    assert parsed("epub", made.epub([f"<p>città<br>{B}"]))["text"] == f"città\n{B}"


def test_only_encrypted_chapters_are_drm():
    assert reason("epub", made.epub([A], encrypted="OPS/text/part%2099.xhtml")) == "drm"
    assert parsed("epub", made.epub([A], encrypted="OPS/font.otf"))["text"] == A


@pytest.mark.parametrize("columns", [1, 2])
def test_pdf_gives_back_its_paragraphs(columns):
    fields = parsed("pdf", made.pdf(TEXTS, columns))
    assert fields["text"].splitlines() == TEXTS
    assert fields["title"] == "Annali"


def test_pdfs_without_text():
    assert reason("pdf", made.scanned_pdf()) == "scanned"
    assert reason("pdf", made.pdf([A], password="segreto")) == "drm"
    assert reason("pdf", made.pdf(TEXTS)[:2000]) == "corrupt"


def test_docx():
    document = docx.Document()
    document.core_properties.author = "Ada Neri"
    document.sections[0].header.paragraphs[0].text = "Testatina"
    document.add_paragraph(A).add_run(" nascosto").font.hidden = True
    left, right = document.add_table(1, 2).rows[0].cells
    left.text, right.text = "uno", "due"
    document.add_paragraph(B)
    document.save(data := io.BytesIO())
    fields = parsed("docx", data.getvalue())
    assert (fields["text"], fields["author"]) == (f"{A}\nuno due\n{B}", "Ada Neri")
    assert reason("docx", data.getvalue()[:5000]) == "corrupt"


def test_html_pages_lose_their_furniture_and_books_lose_nothing():
    assert parsed("html", made.page([A, B]))["text"] == f"{A}\n{B}"
    book = f"<meta charset=latin1><h2>I</h2><p>città<br>sì</p><p>{A}<span class=pagenum>[3]</span>"
    assert parsed("html", book.encode("latin-1"))["text"] == f"I\ncittà\nsì\n{A}"


def test_markdown():
    source = (
        "---\ntitle: Note\nauthor: [Ada, Ugo]\n---\n# Uno\n\nUna *riga*\n[spezzata](x).\n\n- voce"
    )
    expected = {"text": "Uno\nUna riga spezzata.\nvoce", "title": "Note", "author": "Ada; Ugo"}
    assert parsed("markdown", source) == expected


def test_tei():
    source = """<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader><fileDesc><titleStmt>
        <title>Il faro</title><author><forename>Ada</forename><surname>Neri</surname></author>
        </titleStmt><notesStmt><note>codifica</note></notesStmt></fileDesc></teiHeader>
        <text><body><p>Una <choice><sic>csa</sic><corr>casa</corr></choice><note>Nota.</note> lon
        <lb break="no"/>tana<fw>12</fw> e<lb/>sola.</p><lg><l>verso</l><l>altro</l></lg>
        </body></text></TEI>"""
    text = "Una casa lontana e sola.\nverso\naltro\nNota."
    assert parsed("xml", source) == {"text": text, "title": "Il faro", "author": "Ada Neri"}


def test_jats():
    source = f"""<!DOCTYPE article SYSTEM "JATS.dtd"><article><front><journal-meta><issn>1</issn>
        </journal-meta><article-meta><article-id pub-id-type="doi">10.1/x</article-id><title-group>
        <article-title>Citt&agrave;</article-title></title-group><contrib-group><contrib><name>
        <surname>Neri</surname><given-names>Ada</given-names></name></contrib></contrib-group>
        <pub-date><month>3</month><year>2020</year></pub-date><abstract><p>{A}</p></abstract>
        </article-meta></front><body><sec><title>Metodo</title><p>{B}</p></sec></body>
        <back><ref-list><ref>Rossi 1990</ref></ref-list></back></article>"""
    assert parsed("xml", source) == {
        "text": f"Città\n{A}\nMetodo\n{B}",
        "title": "Città",
        "author": "Ada Neri",
        "date": "2020-03",
        "url": "https://doi.org/10.1/x",
    }


def test_akoma_ntoso():
    source = """<akomaNtoso xmlns="http://docs.oasis-open.org/legaldocml/ns/akn/3.0"><act><meta>
        <note>x</note></meta><body><article><num>Art. 1</num><heading>Scopo</heading><paragraph>
        <num>1.</num><content><p>Vale <ref>sempre</ref>.</p></content></paragraph></article>
        </body></act></akomaNtoso>"""
    assert parsed("xml", source)["text"] == "Art. 1 Scopo\n1. Vale sempre."


def test_xml_entities(tmp_path):
    (secret := tmp_path / "secret").write_text("riservato")
    tei = "<!DOCTYPE TEI [{}]><TEI><text><p>&a;</p></text></TEI>".format
    assert parsed("xml", tei('<!ENTITY a "casa">'))["text"] == "casa"
    with pytest.raises(Unreadable, match="external entity") as refusal:
        parsed("xml", tei(f'<!ENTITY a SYSTEM "{secret.as_uri()}">'))
    assert "riservato" not in str(refusal.value)
    names = "abcdefghijk"
    laughs = "".join(f'<!ENTITY {x} "{f"&{y};" * 10}">' for x, y in pairwise(names))
    assert reason("xml", tei(laughs + '<!ENTITY k "ah">')) == "corrupt"
    assert reason("xml", "<TEI>" + "<p>" * 5000 + "</p>" * 5000 + "</TEI>") == "corrupt"
    assert reason("xml", "<ONIXMessage/>") == "not_text"
    assert reason("xml", "<TEI><p>città</p></TEI>".encode("latin-1")) == "encoding"


def test_a_gutenberg_book_is_unwrapped_and_loses_its_licence():
    source = (
        "Title: Il faro\n\n*** START OF THE PROJECT GUTENBERG EBOOK IL FARO ***\n\n"
        f"Produced by volunteers\nand others\n\n{made.hard_wrapped(TEXTS)}\n\n"
        "*** END OF THE PROJECT GUTENBERG EBOOK IL FARO ***\nLicence"
    )
    expected = {"text": "\n".join(TEXTS), "title": "Il faro"}
    assert parsed("text", source.replace("\n", "\r\n")) == expected


def test_verse_and_whole_paragraphs_are_not_rewrapped():
    for text in ("\n".join(prose(n, 6)[:-1].lower() for n in range(30)), "\n\n".join(TEXTS)):
        assert unwrapped(text) == text


def test_hyphens_that_belong_to_a_word_stay():
    lines = [
        f"una ca{BREAK}",
        f"sa socio-economica, socio{BREAK}",
        f"economica, Roma{BREAK}",
        "Bari",
    ]
    assert joined([lines]) == "una casa socio-economica, socio-economica, Roma-Bari"


def test_a_parser_that_hangs_or_crashes_costs_one_file(tmp_path, monkeypatch):
    (tmp_path / "faulty.py").write_text(
        "import ctypes\ndef hang(*_):\n  while True: pass\ndef crash(*_): ctypes.string_at(0)"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sandbox, "SECONDS", 0.3)
    monkeypatch.setattr(sandbox._own, "child", None, raising=False)
    for parser, expected in (("hang", "timeout"), ("crash", "corrupt")):
        with pytest.raises(Unreadable, match=expected):
            sandbox.parse_apart(f"faulty:{parser}", b"", None)
    monkeypatch.setattr(sandbox, "SECONDS", 60)
    assert parsed("markdown", A)["text"] == A


@needs_data
def test_real_files(project):
    project.source("files", path=str(DATA / "formats"), filters="none")
    assert "1 unreadable (not_text 1)" in project.build(similarity=1).stdout
    texts = dict(project.table("data").select("source_file", "text").rows())
    assert len(texts) == 9
    for name, text in texts.items():
        assert not re.search("(?i)project gutenberg|\ufffd|\ufffe|&amp;", text), name
        assert len(text) / text.count("\n") > 150, name

    def grams(name):
        words = re.findall(r"\w+", texts[name].lower())
        return {tuple(words[at : at + 5]) for at in range(len(words) - 4)}

    assert len(grams("oer-mafia.pdf") & grams("oer-mafia.docx")) > 0.97 * len(
        grams("oer-mafia.docx")
    )
    assert texts["oer-mafia.pdf"].count("Educazione Aperta 19/2026") == 0
    assert "perchè guai a chi viene a Parigi" in texts["ricordi-di-parigi.latin1.txt"]


@pytest.mark.parametrize(
    ("kind", "source", "text"),
    [
        ("html", f"<section class='chapter pagebreak'><p>{A}</p></section>", A),
        ("html", f"<script src=m.js></script><article>{A}</article><article>{B}", f"{A}\n{B}"),
        (
            "html",
            "<p><span class=line>uno</span><span class=line>due<a><sup>1</sup></a>",
            "uno\ndue",
        ),
        (
            "markdown",
            "Il tag <script> e <b>poi</b>[^1].\n\n[^1]: Ivi.",
            "Il tag <script> e poi.\nIvi.",
        ),
        ("xml", "<TEI><p>paro-<lb/>la <hi>cit-</hi><lb break='no'/>tà</p></TEI>", "parola città"),
        (
            "xml",
            "<TEI><p><w>Il</w><w>re</w> <app><rdg>va</rdg><rdg>fu</rdg></app></p></TEI>",
            "Il re va",
        ),
        ("xml", "<article><front/><p>10<sup>6</sup><sup><xref>2</xref></sup></p></article>", "10⁶"),
    ],
    ids=range(7),
)
def test_markup_that_looks_like_furniture(kind, source, text):
    assert parsed(kind, source)["text"] == text


def test_a_numbered_heading_on_each_page_is_no_running_head():
    def line(text, foot):
        return Line(text, 50, 50 + 5 * len(text), foot, 10, False)

    pages = [
        [line(f"Art. {n}", 700), line(prose(n, 9), 688), line(f"Pag. {n}", 40)] for n in range(6)
    ]
    assert running_text(pages).splitlines()[::2] == [f"Art. {n}" for n in range(6)]
