import gzip
import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from samples import jsonl, prose

TEXTS = [prose(n, 30) for n in range(1000)]


def parquet(columns, **options):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink, **options)
    return sink.getvalue().to_pybytes()


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


def test_bad_lines_become_ledger_rows(project):
    lines = jsonl(TEXTS).splitlines(keepends=True)
    lines[399] = '{"text": "perché"}\n'.encode("latin-1")
    lines[699] = lines[699][:40] + b"\n"
    project.source("news", b"".join(lines))
    result = project.build()
    bad = project.table("ledger").filter(outcome="unreadable")
    assert bad.select("source_file", "source_row", "reason").rows() == [
        ("news.jsonl", 400, "encoding"),
        ("news.jsonl", 700, "invalid_json"),
    ]
    assert len(project.table("data")) == 998
    assert "news: 2 unreadable" in result.stdout


@pytest.mark.parametrize(("bad", "good", "stops"), [(10, 20, False), (11, 989, True), (1, 0, True)])
def test_too_many_unreadable_rows_stop_the_build(project, bad, good, stops):
    project.source("news", b"oops\n" * bad + jsonl(TEXTS[:good]))
    result = project.run()
    assert result.exit_code == (2 if stops else 0)
    assert ("news.jsonl, line 1" in result.stderr) == stops


@pytest.mark.parametrize(
    ("name", "whole"),
    [
        ("a.jsonl.gz", gzip.compress(jsonl(TEXTS))),
        ("a.jsonl.zst", zstd(jsonl(TEXTS))),
        ("a.parquet", parquet({"text": TEXTS})),
        ("a.jsonl", jsonl(TEXTS)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_truncated_file_stops_the_build(project, name, whole):
    project.source("news", whole[: len(whole) // 2], path=name)
    assert name in project.refused()
    assert not (project.out / "manifest.json").exists()
    project.write(name, whole)
    project.build()
    assert project.table("data")["text"].to_list() == TEXTS


@pytest.mark.parametrize("rows", [2, 50])
def test_a_wrong_text_column_lists_the_columns(project, rows):
    project.source("news", [{"content": text, "title": "t"} for text in TEXTS[:rows]])
    assert "'news'" in (message := project.refused()) and "content, title" in message
    project.sources[0]["text"] = "content"
    project.build()


@pytest.mark.parametrize(
    "setting", [{"group": "wrok"}, {"section": {"column": "wrok"}}, {"where": "wrok = 'a'"}]
)
def test_a_named_field_must_exist(project, setting):
    project.source("news", [{"text": TEXTS[0], "work": "a"}], **setting)
    assert "no field 'wrok'" in (message := project.refused()) and "text, work" in message


def test_a_glob_that_matches_nothing_shows_the_folder(project):
    project.write("books/novel.jsonl", TEXTS[:1])
    project.source("novels", path="books/*.parquet")
    assert "'novels'" in (message := project.refused()) and "novel.jsonl" in message
    assert not project.out.exists()


def test_empty_files_and_many_workers(project):
    project.write("in/empty.jsonl", b"")
    project.write("in/empty.jsonl.gz", gzip.compress(b""))
    project.write("in/none.parquet", parquet({"text": pa.array([], pa.string())}))
    project.write("in/five.jsonl", TEXTS[:5])
    project.write("in/cover.png", b"png")
    project.write("in/.hidden.jsonl", TEXTS[5:6])
    project.source("news", path="in")
    result = project.build(workers=8)
    assert project.outcomes() == ["selected"] * 5
    assert all(record["bytes"] for record in project.manifest()["files"].values())
    assert all(pq.read_metadata(path).num_rows for path in project.out.glob("[!.]*/**/*.parquet"))
    assert "cover.png" in result.stdout and "empty.jsonl" in result.stdout


def test_fields_get_one_schema_and_lose_nothing(project, monkeypatch):
    monkeypatch.setattr("corpora.read.records.BATCH_ROWS", 500)
    rows = [{"id": n, "text": prose(n, 30), "year": None, "mixed": n} for n in range(2100)]
    rows[1500]["year"], rows[2001]["late"], rows[2002]["mixed"] = 1984, {"a": [1]}, "two"
    rows[8]["id"] = "007"
    project.source("one", rows)
    other = {"id": 7, "text": prose("b"), "year": 1.5, "source": "theirs", "outcome": 3}
    project.source("two", [other], section="legal")
    project.build()
    schemas = [pq.read_schema(path) for path in (project.out / "data").rglob("*.parquet")]
    assert len(schemas) == 2 and schemas[0] == schemas[1]
    data = project.table("data")
    assert data["id"].n_unique() == 2101
    assert data["source_id"].gather([7, 8, 2100]).to_list() == ["7", "007", "7"]
    assert data["year"].drop_nulls().to_list() == [1984, 1.5]
    assert json.loads(data["late"][2001]) == {"a": [1]}
    assert data["mixed"].gather([5, 2002]).to_list() == ["5", "two"]
    assert data.select("source", "input_source", "outcome").row(-1) == ("two", "theirs", 3)


def test_parquet_types_and_bad_strings(project):
    texts = pa.array([TEXTS[0].encode(), b"perch\xe9", None], pa.binary()).view(pa.string())
    dates = pa.array([0, 1, 2], pa.date32())
    content = parquet({"text": texts, "day": dates, "big": pa.array([2**63, 1, 2], pa.uint64())})
    project.source("news", content, path="a.parquet")
    project.build()
    assert project.table("ledger")["reason"].to_list() == [None, "encoding", "no_text"]
    assert project.table("data").select("day", "big").row(0) == (dates[0].as_py(), str(2**63))


CLEAN = jsonl({"text": text + " Perché è così."} for text in TEXTS[:20])


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        (b"\xef\xbb\xbf" + CLEAN, {}),
        (CLEAN.replace(b"\n", b"\r\n\r\n"), {}),
        (CLEAN.rstrip(), {}),
        (CLEAN.replace(b'"text"', b'"Text"'), {}),
        (CLEAN.decode().encode("utf-16"), {"encoding": "utf-16"}),
        (CLEAN.decode().encode("cp1252"), {"encoding": "windows-1252"}),
    ],
    ids=["bom", "blank lines", "no last newline", "letter case", "utf-16", "cp1252"],
)
def test_jsonl_as_people_save_it(project, content, settings):
    project.source("news", content, **settings)
    project.build()
    assert jsonl(project.table("data")["text"]) == CLEAN


def test_a_file_in_another_encoding_names_the_remedy(project):
    project.source("news", CLEAN.decode().encode("utf-16"))
    assert "`encoding`" in project.refused()


def test_folders_of_text_files(project):
    texts = [text + "\nPerché è così." for text in TEXTS[:4]]
    project.write("books/a.txt", texts[0].encode())
    project.write("books/b.TXT", texts[1].replace("\n", "\r\n").encode("cp1252"))
    project.write("books/c.txt.gz", gzip.compress(texts[2].encode("utf-16")))
    project.write("books/d/e.txt", texts[3].encode("utf-8-sig"))
    project.write("books/f.txt.gz", gzip.compress(texts[0].encode())[:30])
    project.source("books", path="books")
    project.build()
    assert project.table("data")["text"].to_list() == texts
    assert project.table("ledger").select("source_file", "outcome").rows()[3:] == [
        ("d/e.txt", "selected"),
        ("f.txt.gz", "unreadable"),
    ]


def test_nested_fields_and_where(project):
    years = [1975, 1990, None, 2001]
    rows = [
        {"text": text, "meta": {"year": year, "genre": "Fiction", "url": "u"}, "rights": "CC0"}
        for text, year in zip(TEXTS, years, strict=False)
    ]
    rows[3]["meta"]["genre"] = None
    columns = {"section": {"column": "meta.genre"}, "license": {"column": "rights"}}
    project.source("books", rows, where="meta.year >= 1980", url="meta.url", **columns)
    project.build(design={"fiction": 100})
    assert project.table("ledger")["reason"].to_list() == ["where", None, "where", "no_section"]
    assert project.table("data").select("section", "license", "url").rows() == [
        ("fiction", "CC0", "u")
    ]


@pytest.mark.parametrize(
    "where",
    ["year >", "year > 1 oops", "year IN (SELECT 1 FROM read_csv('x'))", "year", "text > 3"],
)
def test_a_wrong_where_is_refused(project, where):
    project.source("books", [{"text": TEXTS[0], "year": 1}], where=where)
    assert "where" in project.refused()


def test_an_oversized_line_costs_one_row(project):
    project.source("news", [TEXTS[0], "a" * (33 << 20), TEXTS[1]])
    project.build()
    assert project.table("ledger").select("source_row", "reason").rows() == [
        (1, None),
        (2, "too_large"),
        (3, None),
    ]


def test_a_password_in_a_url_is_written_nowhere(project):
    project.write("site/news.jsonl", TEXTS[:3])
    handler = partial(SimpleHTTPRequestHandler, directory=project.folder / "site")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://anna:hunter2@127.0.0.1:{server.server_port}"
        project.source("news", path=f"{address}/news.jsonl?key=hunter2")
        project.build()
        project.sources[0]["path"] = f"{address}/absent.jsonl"
        assert "hunter2" not in project.refused()
        server.shutdown()
    assert project.table("data")["source_file"].to_list() == ["news.jsonl"] * 3
    assert not [p for p in project.out.rglob("*") if p.is_file() and b"hunter2" in p.read_bytes()]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'[\n {"text": "a"}\n]', "one JSON array"),
        (b'[{"text": "a"}]', "one JSON array"),
        (b'{"text": "a"}\r{"text": "b"}\r', "CR alone"),
    ],
)
def test_many_documents_never_pass_for_one_unreadable_line(project, content, cause):
    project.write("news/a.jsonl", [prose(1)])
    project.write("news/b.json", content)
    project.source("news", path="news")
    assert cause in project.refused()


def test_a_section_is_one_in_any_normal_form(project):
    rows = [{"text": prose(n), "genre": name} for n, name in enumerate(["Città", "Citta\u0300"])]
    project.source("news", rows, section={"column": "genre"})
    project.build()
    assert project.table("data")["section"].n_unique() == 1
