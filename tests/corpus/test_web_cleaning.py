import json

import fasttext
import polars as pl
import pytest
from samples import DATA, jsonl, needs_data, prose

FOOTER = "Questo sito usa i cookie per migliorare la navigazione."


def reasons(project):
    return project.table("ledger")["reason"].to_list()


def test_lines_that_a_site_repeats_are_removed(project):
    def pages(site, seeds):
        return [{"url": f"https://{site}/{n}", "text": f"{prose(n)}\n{FOOTER} "} for n in seeds]

    # The pages of the first site are spread over files, and one page is there 30 times.
    project.write("web/a.jsonl", pages("www.a.it", range(6)) + pages("b.it", range(20, 25)))
    project.write("web/c.jsonl", pages("a.it", range(6, 12)) + pages("c.it", [30] * 30))
    project.source("web", path="web", kind="web")
    project.source("book", pages("a.it", range(40, 52)))
    project.build()
    rows = project.table("data")
    cleaned = rows.filter(~pl.col("text").str.contains(FOOTER))
    assert cleaned["text"].to_list() == [prose(n) for n in range(12)]
    assert len(rows) == 12 + 5 + 1 + 12
    assert project.manifest()["changes"]["site_lines"] == 12
    project.sources[0]["repeated_lines"] = "none"
    project.build()
    assert project.table("data")["text"].str.contains(FOOTER).all()


def test_near_copies_of_a_page_keep_their_text(project):
    copies = [
        {"url": f"http://a.it/?{n}", "text": f"{prose(1, 300)}\nVisite: {n}."} for n in range(20)
    ]
    project.source("web", copies, kind="web")
    project.build()
    (text,) = project.table("data")["text"]
    assert text.startswith(prose(1, 300))


def test_block_lists(project):
    urls = [
        "http://WWW.Spam.it/a",
        "https://u@x.bad.com:80/",
        "http://notspam.it/",
        None,
        "città.it",
    ]
    project.source("web", [{"url": url, "text": prose(n)} for n, url in enumerate(urls)])
    project.write("list.txt", b"\xef\xbb\xbf# hosts\r\n0.0.0.0 bad.com\r\n\r\nxn--citt-3na.it\r\n")
    project.build(blocked_domains=["spam.it", "list.txt"])
    assert project.table("ledger")["detail"].to_list() == [
        "spam.it",
        "bad.com",
        None,
        None,
        "xn--citt-3na.it",
    ]
    assert "neither a domain nor a file" in project.refused(blocked_domains=["lists.txt"])


@pytest.mark.parametrize(
    "settings", [{}, {"size": 6000}, {"design": "natural"}, {"repeat": {"press": 2}}]
)
def test_no_domain_or_author_passes_its_share(project, settings):
    def rows(section, count):
        for n in range(count):
            site = f"{n}.big.it" if n % 2 else f"blog{n}.blogspot.com"
            author = "Ada" if n % 3 == 0 else None
            yield {
                "text": prose((section, n), 20 + n % 30),
                "url": f"http://{site}/",
                "author": author,
            }

    project.source("press", rows("press", 300))
    project.source("fiction", rows("fiction", 500), section="fiction")
    settings = {"design": {"press": 50, "fiction": 50}, "tolerance": 0.5} | settings
    project.build(max_share={"domain": "20%", "author": "10%"}, **settings)
    used = pl.col("tokens") * pl.col("repeats")
    shares = (
        project.table("data")
        .group_by("section")
        .agg(
            domain=used.filter(pl.col("url").str.contains("big.it")).sum() / used.sum(),
            author=used.filter(author="Ada").sum() / used.sum(),
        )
    )
    assert 0.15 < shares["domain"].max() <= 0.2 and 0.07 < shares["author"].max() <= 0.1
    assert {"domain_cap", "author_cap"} <= set(reasons(project))


def test_a_cap_that_cannot_hold_is_explained(project):
    project.source("press", [{"text": prose(n), "author": f"{n % 2}"} for n in range(40)])
    assert "`max_share` holds back" in project.refused(1, max_share={"author": "10%"})


def test_benchmark_questions_are_kept_out(project):
    long = prose("question", 30)
    project.write(
        "a.jsonl", [{"premise": "Il gatto saltò sul tetto.", "choice1": "Aveva visto un topo."}]
    )
    project.write("b.csv", f"question;A;B\n{long};sì;no\n".encode())
    planted = [
        "IL GATTO SALTÒ SUL TETTO perché aveva visto un topo",
        "Il gatto saltò sul tetto.",
        " ".join(long.split()[5:18]),
        " ".join(long.split()[5:17]),
    ]
    project.source("press", [f"{prose(n)} {text} {prose(-n)}" for n, text in enumerate(planted, 1)])
    project.build(decontaminate=["a.jsonl", "b.csv"])
    assert project.table("ledger")["detail"].to_list() == [
        "a.jsonl, line 1",
        None,
        "b.csv, row 2",
        None,
    ]


@needs_data
def test_every_planted_xcopa_question_is_found(project):
    path = DATA / "benchmarks" / "xcopa-it-test.jsonl"
    questions = [json.loads(line) for line in path.read_bytes().splitlines()]
    planted = [f"{q['premise']} A) {q['choice1']} B) {q['choice2']}" for q in questions]
    pages = [f"{prose(n)}\n{text}" for n, text in enumerate(planted)]
    project.source("quiz", pages, filters="none")
    project.source("clean", path=str(DATA / "italian" / "press" / "wikinews.jsonl.zst"))
    project.build(decontaminate=str(path))
    found = project.table("ledger").filter(reason="contaminated")
    assert found["source"].to_list() == ["quiz"] * len(questions)


def test_a_quality_model(project):
    lines = [
        f"__label__{k} {word} {prose(n, 4)}\n"
        for n in range(200)
        for k, word in (("hq", "bello"), ("lq", "spam"))
    ]
    path = project.write("train.txt", "".join(lines).encode())
    model = fasttext.train_supervised(str(path), lr=1, epoch=10, dim=8, thread=1, verbose=0)
    model.save_model(str(project.folder / "quality.bin"))
    texts = [f"{prose(1, 20)}\nbello bello bello", f"{prose(2, 20)} spam spam spam"]
    project.source("press", texts, steps=[{"fasttext": "quality.bin", "label": "hq"}])
    project.build()
    assert reasons(project) == [None, "quality_model"]
    (labels,), (scores,) = model.predict([texts[0].replace("\n", " ")])
    assert (labels[0], project.table("data")["hq_score"][0]) == (
        "__label__hq",
        pytest.approx(scores[0], abs=1e-3),
    )


BLOCK = """
from datatrove.pipeline.base import PipelineStep

class Shout(PipelineStep):
    def __init__(self, longest):
        super().__init__()
        self.longest = longest

    def run(self, data, rank=0, world_size=1):
        for document in data:
            if len(document.text.split()) <= self.longest:
                document.text += " Scrivi a ada@example.org"
                document.metadata["seen"] = True
                yield document
"""


def test_datatrove_blocks(project):
    project.write("mine.py", BLOCK.encode())
    steps = [
        {"block": "RegexFilter", "options": {"regex_exp": "casinò"}},
        {"block": "mine.py:Shout", "options": {"longest": 90}},
    ]
    project.source("press", jsonl([prose(1), prose(2) + " casinò", prose(3, 100)]), steps=steps)
    project.build()
    assert reasons(project) == [None, "RegexFilter", "Shout"]
    assert project.table("data").select("text", "seen").row(0) == (
        prose(1) + " Scrivi a [EMAIL]",
        True,
    )
    project.write("mine.py", BLOCK.replace("yield document", "yield 1 / 0").encode())
    assert "ZeroDivisionError" in project.refused(1)
