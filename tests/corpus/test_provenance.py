import hashlib
import json
import shutil

import datasets
import polars as pl
import publications as made
import pyarrow as pa
import pytest
from samples import corpora, prose, rewritten

from corpora.clean.withdrawal_list import encoded, fingerprints

BOOK = "\n".join(prose(("book", n), 96) for n in range(4)) + "\nScrivete a ada@example.org, zxqvk."
DESIGN = {"design": {"press": 50, "fiction": 50}, "tolerance": 0.5, "size": 8000}


def ask(*arguments, code=0):
    result = corpora(*arguments, "--json")
    assert result.exit_code == code, result.output
    return json.loads(result.stdout)


@pytest.fixture
def shelf(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    book = {"text": BOOK, "id": "b1", "url": "https://www.faro.it/libro/", "isbn": "88-04-66823-7"}
    project.source("book", [book], section="fiction", priority=5, share=True, license="CC0")
    project.source("novels", [prose(("f", n), 20 + n) for n in range(120)], section="fiction")
    pages = [
        {"text": rewritten(BOOK, 10), "url": "http://copia.it/1"},
        {"text": f"{prose(1, 200)} {' '.join(BOOK.split()[101:151])} {prose(2, 200)}"},
        {"text": f"{prose(3, 200)} {' '.join(BOOK.split()[101:131])}"},
        {"text": "due parole", "url": "http://corto.it"},
        {"text": BOOK},
    ]
    project.source("pages", pages, priority=5, share=True)
    project.source("news", [prose(("p", n), 20 + n) for n in range(120)], share=True)
    project.build(**DESIGN)
    return project


def test_explain(shelf):
    (story,) = ask("explain", shelf.out, "--url", "FARO.it/libro#capitolo")["documents"]
    row = story["ledger"]
    assert (row["outcome"], row["source_file"], row["source_row"]) == ("selected", "book.jsonl", 1)
    assert row["id"] in pl.read_parquet(shelf.out / row["shard"])["id"]
    assert story["duplicates"][-1]["source_row"] == 5
    words = next(d for d in story["decisions"] if d["step"] == "min_words")
    assert (words["threshold"], words["passed"]) == (3, True) and words["value"] == pytest.approx(
        388, abs=2
    )

    (copy,) = ask("explain", shelf.out, "--id", story["duplicates"][-1]["id"])["documents"]
    assert copy["survivor"]["id"] == row["id"]
    assert any(d["step"] == "min_words" and d["value"] == words["value"] for d in copy["decisions"])
    (short,) = ask("explain", shelf.out, "--url", "corto.it")["documents"]
    assert short["decisions"][-1] == {
        "step": "min_words",
        "passed": False,
        "value": 2,
        "threshold": 3,
        "detail": None,
    }
    assert "is selected" in corpora("explain", shelf.out, "--id", "b1").stdout
    assert ask("explain", shelf.out, "--id", "none", code=1)["matches"] == 0


def test_a_quoted_paragraph_finds_the_book(shelf):
    shutil.rmtree(shelf.out / ".work")
    quoted = made.hard_wrapped([BOOK.splitlines()[2].upper()[40:250]])
    found = ask("explain", shelf.out, "--text", shelf.write("quote.txt", quoted.encode("utf-16")))
    assert found["documents"][0]["ledger"]["source_id"] == "b1"
    assert ask("explain", shelf.out, "--text", shelf.write("q.txt", prose(9).encode()), code=1)[
        "notes"
    ]


def everything_in(folder):
    """The bytes of every file, with Parquet and Arrow unpacked."""
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        if path.suffix == ".parquet":
            yield pl.read_parquet(path).write_csv().encode()
        elif path.suffix == ".arrows":
            with pa.OSFile(str(path)) as file:
                while file.tell() < file.size():
                    yield str(pa.ipc.open_stream(file).read_all().to_pylist()).encode()
        else:
            yield path.read_bytes()


@pytest.mark.parametrize("kind", ["id", "url", "domain", "isbn", "text"])
def test_after_a_withdrawal_no_file_holds_the_text(shelf, kind):
    values = {"id": "b1", "url": "http://faro.it/libro", "domain": "faro.it", "isbn": made.ISBN}
    value = values.get(kind) or shelf.write("book.epub", made.epub(BOOK.splitlines()))
    marks = [b"zxqvk", " ".join(BOOK.split()[135:145]).encode()]
    assert all(any(mark in data for data in everything_in(shelf.out)) for mark in marks)
    fingerprint = shelf.manifest()["fingerprint"]
    for name, corpus in (("yes", fingerprint), ("unknown", "0")):
        shelf.write(f"runs/{name}/.corpora-run", b"")
        shelf.write(f"runs/{name}/plan.json", [{"corpus_fingerprint": corpus}])

    result = ask("withdraw", shelf.recipe(**DESIGN), f"--{kind}", value)
    assert [holder["selected"] for holder in result["corpora"]] in ([2], [3])
    assert {r["path"].rpartition("/")[2]: r["certain"] for r in result["runs"]} == {
        "yes": True,
        "unknown": False,
    }
    assert not ask("withdraw", shelf.recipe(**DESIGN), f"--{kind}", value)["is_new"]
    shelf.build(**DESIGN)
    listed = (shelf.folder / "withdrawals.jsonl").read_bytes()
    assert not any(mark in data for data in (listed, *everything_in(shelf.out)) for mark in marks)
    rows = shelf.table("ledger").filter(pl.col("source").is_in(["book", "pages"]))
    assert rows["outcome"].to_list() == [*["withdrawn"] * 3, "selected", "rejected", "withdrawn"]
    audit = ask("audit", shelf.out)
    assert audit["summary"]["tokens"] == pytest.approx(8000, rel=0.01)


def test_a_passage_withdraws_its_document_and_a_footer_nothing_else(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    texts = [f"{prose(n, 300)}\n{prose('footer', 60)}" for n in range(8)]
    quote = " ".join(texts[0].split()[200:270])
    project.source("laws", texts, share=True)
    project.source("pages", [{"text": prose(-1), "context": quote}, prose(-2)])
    project.build()
    passage = project.write("a.txt", rewritten(" ".join(texts[0].split()[:45]), 1).encode())
    (holder,) = ask("withdraw", project.recipe(), "--text", passage, "--dry-run")["corpora"]
    assert (holder["documents"], holder["quoting"]) == (1, 1)
    assert "up to date" in project.build().stdout
    ask("withdraw", project.recipe(), "--text", passage)
    assert "withdrawn" in corpora("export", project.out).stderr
    project.build()
    assert project.outcomes() == ["withdrawn", *["selected"] * 7, "withdrawn", "selected"]
    assert corpora("export", project.out).exit_code == 0


def test_spellings_of_isbns_and_urls(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    fields = [{"ISBN": "978-88-04-66823-7 (ebook)"}, {"meta": {"isbn": ["8804668237"]}}]
    fields += [{"isbn13": float(made.ISBN)}, {"url": "http://A.it/città?utm_source=x#su"}]
    fields += [{"url": "http://a.it/Città"}]
    project.source("books", [{"text": prose(n)} | own for n, own in enumerate(fields)])
    project.build()
    assert ask("explain", project.out, "--url", "a.it/citt%C3%A0")["matches"] == 1
    ask("withdraw", project.recipe(), "--isbn", made.ISBN)
    ask("withdraw", project.recipe(), "--url", "https://a.it/citt%C3%A0")
    project.build()
    assert project.outcomes() == [*["withdrawn"] * 4, "selected"]


def test_an_id_withdraws_a_text_and_not_a_place(shelf):
    (story,) = ask("explain", shelf.out, "--id", "b1")["documents"]
    shelf.write("book.jsonl", [prose("new"), BOOK])
    ask("withdraw", shelf.recipe(withdrawals="shared/list.jsonl"), "--id", story["ledger"]["id"])
    shelf.build(withdrawals="shared/list.jsonl")
    assert shelf.outcomes()[:2] == ["selected", "withdrawn"]
    assert "there is no file" in shelf.refused(withdrawals="shared/lost.jsonl")
    shelf.write("withdrawals.jsonl", b"{")
    assert "line 1" in shelf.refused()
    assert corpora("withdraw", shelf.recipe(), "--isbn", "9788804668238").exit_code == 2


def test_fingerprints_stay_as_they_were_released():
    """Lists of withdrawals are kept for years, and their texts cannot be had again."""
    text = " ".join(f"L'età {n}, già." for n in range(40))
    prints = fingerprints([pa.array([text], pa.large_string())])
    prints = dict(zip(("signatures", "passages"), map(encoded, prints), strict=True))
    assert hashlib.sha256(json.dumps(prints).encode()).hexdigest()[:16] == "0d614b74088e21ee"


def test_diff(shelf):
    before = shelf.table("data")
    shelf.write("news.jsonl", [prose(("p", n), 20 + n) for n in range(10, 130)])
    del shelf.sources[0]
    shelf.build(out=(second := shelf.folder / "second"), **DESIGN | {"size": 9000})
    after, result = shelf.table("data", second), ask("diff", shelf.out, second)
    for change in result["sections"]:
        old, new = (rows.filter(section=change["name"]) for rows in (before, after))
        lost, gained = old.join(new, "text", "anti"), new.join(old, "text", "anti")
        assert (change["lost"], change["lost_tokens"]) == (len(lost), lost["tokens"].sum())
        assert (change["gained"], change["gained_tokens"]) == (len(gained), gained["tokens"].sum())
    assert {"key": "size", "before": 8000, "after": 9000} in result["recipe"]
    assert "files.news.news.jsonl" in [cause["key"] for cause in result["inputs"]]
    assert sum(result["lost_as"].values()) == sum(change["lost"] for change in result["sources"])
    assert "sources.book: present -> absent" in corpora("diff", shelf.out, second).stdout
    assert "same content" in corpora("diff", second, second).stdout


def test_an_export_has_no_closed_text_and_can_be_audited(shelf, tmp_path):
    shelf.write("pages.jsonl", [{"text": prose(4), "title": "=cmd()"}])
    shelf.build(heldout="5%", **DESIGN)
    out = shelf.folder / "public"
    assert ask("export", shelf.out, "--out", out)["closed"] == ["novels"]
    closed = shelf.table("data").filter(source="novels")["text"]
    assert not any(text[:40].encode() in data for data in everything_in(out) for text in closed)
    assert shelf.table("ledger", out).equals(shelf.table("ledger"))
    assert ask("audit", out, "--recount")["summary"] == ask("audit", shelf.out)["summary"]
    credits = pl.read_csv(out / "attribution.csv")
    assert "'=cmd()" in credits["title"] and set(credits["source"]) == {"book", "pages", "news"}
    assert "not empty" in corpora("export", shelf.out, "--out", out).stderr

    for folder in (shelf.out, out):
        loaded = datasets.load_dataset(str(folder), cache_dir=tmp_path / "cache")
        assert sorted(loaded["train"]["text"]) == sorted(shelf.table("data", folder)["text"])
        assert len(loaded["validation"]) == len(shelf.table("heldout", folder))
    next((out / "data" / "fiction").iterdir()).unlink()
    ask("audit", out, code=1)


def test_someones_readme_is_kept(shelf):
    (shelf.out / "README.md").write_text("Mine")
    shelf.build(**DESIGN | {"size": 6000})
    assert (shelf.out / "README.md").read_text() == "Mine"
    assert (
        f"{ask('audit', shelf.out)['summary']['tokens']:,}"
        in (shelf.out / "training-content.md").read_text()
    )


def test_a_book_is_found_by_its_files_name(project):
    for name in ("svevo.txt", "not-svevo.txt"):
        project.write(f"books/1898/{name}", prose(name).encode())
    project.source("books", path="books")
    project.build()
    found = json.loads(corpora("explain", project.out, "--id", "svevo.txt", "--json").stdout)
    assert [d["ledger"]["source_file"][-14:] for d in found["documents"]] == ["1898/svevo.txt"]
