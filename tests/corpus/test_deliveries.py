"""Folders, archives, tables and crawls, through the whole build."""

import csv
import gzip
import io

import publications as made
import pytest
from samples import DEMO, corpora, jsonl, prose

from corpora.read import spool

TEXTS = [prose(n) for n in range(6)]
A, B, C, D = TEXTS[:4]


def fates(project):
    rows = project.table("ledger").select("source_file", "outcome", "reason").rows()
    return {name: reason or outcome for name, outcome, reason in rows}


def test_a_mixed_folder_with_a_side_table(project):
    files = {
        "a.EPUB": made.epub([A]),
        "sub/b.pdf": made.pdf([B]),
        "more.tar.gz": made.tarred({"in.zip": made.zipped({"c.md": C, "x.png": ""})}, "gz"),
        "d.jsonl": jsonl([D]),
        "broken.docx": b"PK",
        "cover.jpg": b"x",
        "README.md": b"About this folder",
        "titles.csv": b"Titoli\n\nFile;Licence;Section;Year\na;CC0;fiction;1990\n"
        b"sub\\B.pdf;;;1991\nmore.tar.gz;MIT;legal;1992\ngone.pdf;;;\n",
    } | {f"scan{n:02}.pdf": made.scanned_pdf() for n in range(12)}
    for name, content in files.items():
        project.write(f"in/{name}", content)
    project.source("in", path="in", metadata="in/titles.csv", license="closed")
    output = project.build().stdout
    assert "13 unreadable (scanned 12, corrupt 1)" in output
    assert "3 skipped" in output and "more.tar.gz/in.zip/x.png" in output
    assert "not found: gone.pdf" in output
    columns = ("source_file", "text", "section", "section_method", "license", "year", "isbn")
    assert project.table("data").select(columns).rows() == [
        ("a.EPUB", A, "fiction", "metadata", "CC0", "1990", made.ISBN),
        ("d.jsonl", D, "press", "source", "closed", None, None),
        ("more.tar.gz/in.zip/c.md", C, "legal", "metadata", "MIT", "1992", None),
        ("sub/b.pdf", B, "press", "source", "closed", "1991", None),
    ]
    # The archive's members are gone from the working folder, and are needed again.
    project.sources[0]["where"] = "year > 1990"
    project.build()
    assert project.table("data")["text"].to_list() == [C, B]


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz", "a.tar.xz", "whole-members.tar"])
def test_a_truncated_archive_stops_the_build(project, name):
    files = {f"{n}.txt": prose(n, 400).encode() for n in range(20)}
    packing = name.partition(".tar.")[2]
    data = made.zipped(files) if name == "a.zip" else made.tarred(files, packing)
    end = data.index(b"5.txt") if name.startswith("whole") else len(data) // 2
    project.source("in", data[:end], path=name)
    assert f"{name}: cannot be read to its end" in project.refused()


def test_archives_have_limits_and_write_nothing_outside(project, monkeypatch):
    project.source("in", made.tarred({"../../../../../../out.txt": A.encode()}), path="a.tar")
    project.build()
    assert not list(project.folder.parent.rglob("out.txt"))
    nested = {"a.txt": A}
    for _ in range(5):
        nested = {"a.zip": made.zipped(nested)}
    project.write("a.tar", made.tarred(nested))
    assert "more than 3 deep" in project.refused()
    monkeypatch.setattr("corpora.read.files.FREE_BYTES", 0)
    project.write("a.tar", made.tarred({"a.zip": made.zipped({"a.txt": " " * 10**7})}))
    assert "200 times its size" in project.refused()


def table(separator=",", encoding="utf-8", above="", header="text", **options):
    rows = [
        ["id", header, "year"],
        *([n, f'«{t}»,\n"è"; sì', 1990 + n] for n, t in enumerate(TEXTS)),
    ]
    csv.writer(text := io.StringIO(), delimiter=separator, **options).writerows(rows)
    return (above + text.getvalue()).encode(encoding)


@pytest.mark.parametrize(
    "content",
    [
        table(),
        table(";", "cp1252", above="Elenco, 2024\r\n;;\r\n", header=" Text"),
        table("\t", "utf-16"),
        table("|", "utf-8-sig", above="sep=|\n", quoting=csv.QUOTE_ALL, lineterminator="\r")
        + b"||\r",
    ],
    ids=range(4),
)
def test_csv_as_people_save_it(project, content):
    project.source("in", content, path="a.csv", where="year >= 1991")
    project.build()
    expected = [(n + 1, str(n), f'«{text}»,\n"è"; sì') for n, text in enumerate(TEXTS)]
    assert project.table("data").select("source_row", "source_id", "text").rows() == expected[1:]


def test_tsv_without_quoting(project):
    project.source("in", f'id\ttext\n1\t"Sì" disse. {A}\n2\t"{B}\n3\t{C}"\n'.encode(), path="a.tsv")
    project.build()
    assert project.table("data")["text"].to_list() == [f'"Sì" disse. {A}', f'"{B}', f'{C}"']


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (table(header="testo"), "Set the source's `text: testo`"),
        (table()[:-100], "cut short"),
        (b"code;name\n1;Roma\n2;Bari\n", "a table with no prose"),
    ],
    ids=range(3),
)
def test_csv_that_cannot_be_used(project, content, message):
    project.source("in", content, path="a.csv")
    assert message in project.refused()


@pytest.mark.parametrize("in_parts", [False, True])
def test_warc_and_wet(project, monkeypatch, in_parts):
    if in_parts:
        monkeypatch.setattr(spool, "piece_bytes", lambda size: 600)
    responses = [
        ("http://a.it/1", "200 OK", "text/html", made.page([A])),
        ("http://a.it/2", "404 Not Found", "text/html", made.page([B])),
        ("http://a.it/3", "200 OK", "image/png", b"PNG"),
        ("http://a.it/4", "200 OK", "application/pdf", made.pdf([C])),
        ("http://a.it/5", None, "text/plain", D.encode()),
    ]
    project.source("in", made.warc(responses), path="a.warc.gz", kind="web")
    project.build(filters={"web": "none"})
    expected = [("http://a.it/1", A), ("http://a.it/4", C), ("http://a.it/5", D)]
    assert project.table("data").select("url", "text").rows() == expected
    assert project.table("ledger")["reason"].to_list() == [None, "not_text", "not_text", None, None]
    plain = made.warc(responses, gzip=False)
    for data in (made.warc(responses)[:-200], gzip.compress(plain[:-200])):
        project.write("a.warc.gz", data)
        assert "cannot be read to its end" in project.refused()


def test_init_writes_a_recipe_that_builds(project):
    files = {
        "Narrativa/a [1].epub": made.epub([A]),
        "altro/b.md": B.encode(),
        "altro/c.jsonl": jsonl([{"content": C}]),
        "crawl/d.jsonl": jsonl([D]),
        "crawl/broken.zip": b"PK",
        "codes.csv": b"code;name\n1;Roma\n",
        "titles.csv": b"file,license\nb.md,CC0\n",
    }
    for name, content in files.items():
        project.write(f"in/{name}", content)
    result = corpora("init", project.folder / "in")
    assert "Left out codes.csv" in result.stdout and "Language: it" in result.stdout
    assert corpora("build", project.folder / "in/recipe.yaml", "--out", project.out).exit_code == 0
    assert set(project.table("ledger").select("source_file", "section", "license").rows()) == {
        ("a [1].epub", "fiction", "unknown"),
        ("b.md", "general", "CC0"),
        ("c.jsonl", "general", "unknown"),
        ("d.jsonl", "web", "unknown"),
    }
    assert "there already" in corpora("init", project.folder / "in").stderr


def test_init_takes_the_design_that_the_names_fit(tmp_path):
    result = corpora("init", DEMO, "--out", tmp_path / "recipe.yaml")
    assert "coris" in result.stdout
    assert corpora("build", tmp_path / "recipe.yaml", "--out", tmp_path / "out").exit_code == 0
