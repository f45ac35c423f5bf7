"""Files in publishers' formats, made by other libraries than those that read them."""

import io
import tarfile
import textwrap
import zipfile

from fpdf import FPDF
from PIL import Image
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

ISBN = "9788804668237"


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def tarred(files, packing=""):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode=f"w:{packing}") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return data.getvalue()


def xhtml(body):
    return (
        '<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.1//EN" "xhtml11.dtd"><html xmlns="http://'
        'www.w3.org/1999/xhtml" xmlns:epub="http://www.idpf.org/2007/ops"><head><title/></head>'
        f"<body>{body}</body></html>"
    )


def epub(chapters, encrypted=None):
    """The chapters' files are named in the reverse of their order in the spine."""
    names = [f"part {99 - number}.xhtml" for number in range(len(chapters))]
    items = "".join(
        f'<item id="c{n}" href="text/{name.replace(" ", "%20")}"/>' for n, name in enumerate(names)
    )
    spine = "".join(f'<itemref idref="c{n}"/>' for n in range(len(names)))
    files = {
        "META-INF/container.xml": '<container><rootfile full-path="OPS/book.opf"/></container>',
        "OPS/book.opf": f"""<package xmlns="http://www.idpf.org/2007/opf"><metadata
            xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:title>Il faro</dc:title>
            <dc:creator>Ada Neri</dc:creator><dc:date>1999-05-01</dc:date>
            <dc:identifier>urn:isbn:978-88-04-66823-7</dc:identifier></metadata>
            <manifest>{items}<item id="nav" href="nav.xhtml" properties="nav"/></manifest>
            <spine><itemref idref="nav"/>{spine}</spine></package>""",
        "OPS/nav.xhtml": xhtml("<p>Sommario</p>"),
    }
    files |= {f"OPS/text/{n}": xhtml(body) for n, body in sorted(zip(names, chapters, strict=True))}
    if encrypted:
        files["META-INF/encryption.xml"] = (
            f'<encryption><CipherReference URI="{encrypted}"/></encryption>'
        )
    return zipped(files)


class _Book(FPDF):
    def header(self):
        self.set_font("times", "I", 9)
        self.text(20, 10, f"Annali del faro, anno terzo - {self.page_no() + 40}")
        self.set_font("times", "", 12)

    def footer(self):
        self.text(75, 203, str(self.page_no()))


def pdf(paragraphs, columns=1, password=None):
    """Justified, with running heads, page numbers and hyphens at the ends of lines."""
    book = (_Book if len(paragraphs) > 1 else FPDF)(format=(148, 210))
    book.set_margins(12, 18)
    book.set_title("Annali")
    if password:
        book.set_encryption(password, password)
    book.set_font("times", "", 12)
    book.add_page()
    with book.text_columns(ncols=columns, text_align="J") as flow:
        for text in paragraphs:
            words = (w if len(w) < 7 else f"{w[:3]}\xad{w[3:]}" for w in text.split())
            with flow.paragraph(first_line_indent=6) as paragraph:
                paragraph.write(" ".join(words))
    return bytes(book.output())


def scanned_pdf():
    Image.new("L", (200, 300), 200).save(data := io.BytesIO(), "PDF")
    return data.getvalue()


def page(paragraphs, title="Cronaca"):
    menu = "".join(f'<li><a href="/{name}">Vai a {name}</a></li>' for name in ("casa", "sport"))
    body = "".join(f"<p>{text}</p>" for text in paragraphs)
    return (
        f'<html><head><meta charset="utf-8"><title>{title}</title></head><body><nav><ul>{menu}</ul>'
        f"</nav><article>{body}</article><footer>Tutti i diritti riservati</footer></body></html>"
    ).encode()


def warc(responses, gzip=True):
    """From (url, status, content type, body); a status of None makes a WET record."""
    writer = WARCWriter(data := io.BytesIO(), gzip=gzip)
    writer.write_record(writer.create_warcinfo_record("crawl", {"software": "tests"}))
    for url, status, kind, body in responses:
        http = status and StatusAndHeaders(status, [("Content-Type", kind)], "HTTP/1.1")
        settings = {"http_headers": http} if status else {"warc_content_type": kind}
        record_type = "response" if status else "conversion"
        writer.write_record(
            writer.create_warc_record(url, record_type, io.BytesIO(body), **settings)
        )
    return data.getvalue()


def hard_wrapped(paragraphs):
    return "\n\n".join(textwrap.fill(text, 70) for text in paragraphs)
