"""Each reader beside its bare library, and what classification adds to a build.

    python benchmarks/readers_speed.py

Ours is timed from the file to its rows, through the parsers' process. The bare library gives the
same file's raw text: no paragraphs, no running heads taken out, no provenance.
"""

import csv
import io
import sys
import tarfile
import tempfile
import time
import zipfile
from pathlib import Path

import ftfy
import lxml.html
import pypdfium2
import trafilatura
from fastwarc.warc import ArchiveIterator, WarcRecordType
from italian import data_folder, recipe, records
from lxml import etree
from markdown_it import MarkdownIt
from timing import machine

import corpora
from corpora.read.inventory import find_files
from corpora.read.pieces import Piece
from corpora.read.survey import reader, survey, surveyed

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import publications

TARGET_READER, TARGET_CLASSIFY = 1.2, 0.25


def best(*works, times=9):
    """The shortest time of each, taking turns so that a busy moment hits them alike."""
    seconds = [[] for _ in works]
    for _ in range(times):
        for own, work in zip(seconds, works, strict=True):
            started = time.perf_counter()
            work()
            own.append(time.perf_counter() - started)
    return map(min, seconds)


def ours(path, scratch):
    source = {"name": "in", "path": str(path), "kind": "edited"}
    settings = corpora.Recipe.parse({"language": "it", "design": "natural", "sources": [source]})
    (file,) = find_files(settings.sources[0], settings).files

    def work():
        if file.format != "tar":
            return list(reader(file).read(file, Piece(file.size), scratch))
        folder = Path(tempfile.mkdtemp(dir=scratch))
        for member, pieces in surveyed(file, survey([file], folder)[0], folder / "scratch"):
            for piece in pieces:
                list(reader(member).read(member, piece, folder / "scratch"))
        return None

    return work


def markup(data):
    return "".join(etree.fromstring(data).itertext())


def parts(path, *endings):
    package = zipfile.ZipFile(path)
    return [markup(package.read(name)) for name in package.namelist() if name.endswith(endings)]


def page(data):
    return trafilatura.extract(data, fast=True, with_metadata=True, include_comments=False)


def crawl(path, kind, extract):
    return [extract(r.reader.read()) for r in ArchiveIterator(path.open("rb"), record_types=kind)]


def tarred(path):
    archive = tarfile.open(path)  # noqa: SIM115
    return [ftfy.guess_bytes(archive.extractfile(entry).read()) for entry in archive]


BARE = {
    ".pdf": lambda p: [x.get_textpage().get_text_range() for x in pypdfium2.PdfDocument(p)],
    ".epub": lambda p: parts(p, ".xhtml"),
    ".docx": lambda p: parts(p, "document.xml", "footnotes.xml"),
    ".xml": lambda p: markup(p.read_bytes()),
    "vivere.html": lambda p: lxml.html.parse(p).getroot().text_content(),
    ".html": lambda p: page(p.read_bytes()),
    ".txt": lambda p: ftfy.guess_bytes(p.read_bytes()),
    ".md": lambda p: MarkdownIt().render(p.read_text()),
    ".csv": lambda p: list(csv.DictReader(p.open(newline=""))),
    ".warc.gz": lambda p: crawl(p, WarcRecordType.response, page),
    ".wet.gz": lambda p: crawl(p, WarcRecordType.conversion, bytes.decode),
    ".tar.gz": tarred,
}


def made_files(folder):
    texts = [row["text"] for row in records(data_folder() / "italian/press/wikinews.jsonl.zst")]
    pages = [row["html"].encode() for row in records(data_folder() / "web/html-pages.jsonl.zst")]
    csv.writer(table := io.StringIO()).writerows([("id", "text"), *enumerate(texts)])
    files = {
        "news.md": "\n\n".join(texts[:200]).encode(),
        "news.csv": table.getvalue().encode(),
        "pages.warc.gz": publications.warc(
            ("http://a.it", "200 OK", "text/html", p) for p in pages
        ),
        "news.wet.gz": publications.warc(
            ("http://a.it", None, "text/plain", t.encode()) for t in texts
        ),
        "news.tar.gz": publications.tarred(
            {f"{n}.txt": t.encode() for n, t in enumerate(texts)}, "gz"
        ),
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return [folder / name for name in files]


def classification(scratch):
    """The same text is built with its sections given, and with them left to a classifier."""
    given = recipe(data_folder() / "italian", design="natural", tokenizer={"train": 4096})
    corpora.build_corpus(corpora.Recipe.parse(given), scratch / "first")
    given["tokenizer"] = str(scratch / "first" / "tokenizer.json")
    started = time.process_time()
    corpora.train_sections(corpora.Recipe.parse(given), scratch / "model.bin", workers=1)
    print(f"`sections train`, its scan included: {time.process_time() - started:.1f} CPU-s")
    auto = given | {
        "sources": [source | {"section": "auto"} for source in given["sources"]],
        "classifier": {"model": str(scratch / "model.bin"), "min_confidence": 0},
    }

    def build(settings):
        out = tempfile.mkdtemp(dir=scratch)
        corpora.build_corpus(corpora.Recipe.parse(settings), out, workers=1)

    plain, sorting = best(lambda: build(given), lambda: build(auto), times=3)
    print(f"A build takes {plain:.1f} s, and {sorting:.1f} s classifying every document:")
    print(f"{sorting / plain - 1:.0%} more (target under {TARGET_CLASSIFY:.0%}).")


def main(scratch):
    print(f"{machine()}\n| file | ours, ms | bare, ms | ratio (target {TARGET_READER}) |")
    real = [path for path in (data_folder() / "formats").iterdir() if path.suffix != ".csv"]
    for path in sorted(real) + made_files(scratch):
        bare = next(work for ending, work in BARE.items() if path.name.endswith(ending))
        own, peer = best(ours(path, scratch), lambda b=bare, p=path: b(p))
        print(f"| {path.name} | {1000 * own:.1f} | {1000 * peer:.1f} | {own / peer:.2f} |")
    if "--readers" not in sys.argv:
        classification(scratch)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
