import random

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import prose

from corpora.errors import QuotaError
from corpora.sample.quotas import Supply, fill_quotas


def fill(project, name, tokens, words=50, **settings):
    texts = [prose(f"{name}{n}", words) for n in range(tokens // words)]
    project.source(name, texts, **{"section": name, "filters": "none", **settings})


def tokens(project):
    """An independent count: this tokenizer gives one token a word."""
    used = pl.col("text").str.split(" ").list.len() * pl.col("repeats")
    return dict(project.table("data").group_by("section").agg(used.sum()).rows())


@pytest.fixture
def short_of_c(project):
    for name, supply in (("A", 60_000), ("B", 40_000), ("C", 8000)):
        fill(project, name, supply)
    return project


DESIGN = {"A": 50, "B": 30, "C": 20}


def test_a_shortfall_stops_with_the_remedies_and_keeps_the_scan(short_of_c):
    message = short_of_c.refused(1, design=DESIGN, size=100_000)
    for part in ("C: needs 20,000", "12,000 missing", "40,000", "size: max", "repeat: {C: 3}"):
        assert part in message
    assert "scan" not in short_of_c.build(design=DESIGN, size="max").stderr
    assert tokens(short_of_c) == {"A": 20_000, "B": 12_000, "C": 8000}


def test_repeats_are_as_few_and_as_even_as_can_be(short_of_c):
    result = short_of_c.build(design=DESIGN, size="100k", repeat={"C": 4, "A": 2})
    assert tokens(short_of_c) == {"A": 50_000, "B": 30_000, "C": 20_000}
    repeats = short_of_c.table("data").select("section", "repeats").unique()
    assert sorted(repeats.rows()) == [("A", 1), ("B", 1), ("C", 2), ("C", 3)]
    assert "without repeats: 88,000" in result.stdout


def test_published_text_comes_first_unless_priority_or_cap_says_otherwise(project):
    fill(project, "crawl", 1000, 10, section="press", kind="web")
    fill(project, "paper", 60, 10, section="press")

    def taken():
        project.build(design={"press": 100}, size=100)
        return dict(project.table("data").group_by("source").agg(pl.col("tokens").sum()).rows())

    assert taken() == {"paper": 60, "crawl": 40}
    project.sources[1]["cap"] = 25
    assert taken() == {"paper": 20, "crawl": 80}
    project.sources[0]["priority"] = 5
    assert taken() == {"crawl": 100}


def test_the_seed_decides_and_the_order_of_the_input_does_not(project):
    texts = [prose(n, 20) for n in range(200)]

    def chosen(seed):
        project.write("news.jsonl", texts)
        project.build(size=1000, seed=seed, heldout="5%")
        return [set(project.table(name)["text"]) for name in ("data", "heldout")]

    project.source("news", filters="none")
    first = chosen(0)
    assert list(map(len, first)) == [50, 10]
    random.Random(0).shuffle(texts)
    assert chosen(0) == first
    assert all(ours != theirs for ours, theirs in zip(chosen(1), first, strict=True))


def test_documents_that_cannot_fit_are_named(project):
    fill(project, "press", 5000)
    project.source("books", [{"id": "tome", "text": prose(0, 3000)}], section="fiction")
    message = project.refused(1, design={"press": 50, "fiction": 50}, size=2000)
    assert "books.jsonl, row 1 (id tome): 3,000 tokens" in message


def test_a_section_that_the_design_lacks_is_accounted_for(project):
    rows = [{"text": prose(name), "genre": name} for name in ("PRESS", "../blog")]
    project.source("mixed", rows, section={"column": "genre"})
    assert "../blog" in project.build(design={"press": 100}).stdout
    assert project.table("ledger")["reason"].to_list() == [None, "unknown_section"]
    project.build(design="natural")
    assert project.table("data")["section"].to_list() == ["PRESS", "../blog"]


def test_a_group_is_held_out_whole_and_a_page_that_quotes_it_is_not_selected(project):
    chapters = [{"text": prose(n, 1000), "work": f"novel {n // 4}"} for n in range(40)]
    quotes = [" ".join(row["text"].split()[200:800]) for row in chapters[::4]]
    project.source("books", chapters, section="fiction", group="work")
    pages = [
        f"{prose(f'a{n}', 300)} {quote} {prose(f'b{n}', 300)}" for n, quote in enumerate(quotes)
    ]
    project.source("crawl", pages + [prose(f"c{n}", 900) for n in range(30)], kind="web")
    held_out = set()
    for seed in range(4):
        project.build(heldout="20%", seed=seed)
        outcomes = project.outcomes()
        for novel in range(10):
            own, page = outcomes[4 * novel : 4 * novel + 4], outcomes[40 + novel]
            assert own.count("heldout") in (0, 4)
            assert {own[0], page} != {"heldout", "selected"}
            held_out |= {novel} if own[0] == "heldout" else set()
    assert len(held_out) > 2


def test_the_held_out_set_is_the_same_whatever_the_design(short_of_c):
    short_of_c.build(design=DESIGN, heldout="2%")
    balanced = short_of_c.table("heldout")
    short_of_c.build(design="natural", heldout="2%", size=5000)
    assert short_of_c.table("heldout").equals(balanced)
    assert balanced["section"].value_counts().sort("section")["count"].to_list() == [24, 16, 3]


def test_boilerplate_does_not_let_one_held_out_page_exclude_a_site(project):
    pages = [f"{prose(n, 200)} {prose('footer', 60)}" for n in range(100)]
    project.source("site", pages + [prose(f"own {n}", 200) for n in range(100)])
    project.build(heldout="2%")
    assert set(project.outcomes()[:100]) == {"selected"} and "heldout" in project.outcomes()


@given(
    st.lists(st.lists(st.integers(1, 60), min_size=1, max_size=80), min_size=2, max_size=2),
    st.integers(5, 95),
    st.integers(1, 3),
    st.just("max") | st.integers(1, 3000),
)
def test_quotas_meet_the_tolerance_or_stop(sizes, share, repeat, size):
    supplies = [
        Supply("s", percent, repeat, np.array(own), np.zeros(len(own)))
        for percent, own in zip((share, 100 - share), sizes, strict=True)
    ]
    try:
        repeats = fill_quotas(supplies, size, 0.5)
    except QuotaError:
        return
    used = [
        sum(int(r) * n for r, n in zip(*pair, strict=True))
        for pair in zip(repeats, sizes, strict=True)
    ]
    assert abs(100 * used[0] / sum(used) - share) <= 0.5 + 1e-9
    assert size == "max" or sum(used) <= size
    assert all(counts.max() <= repeat and np.ptp(counts) <= 1 for counts in repeats)


@pytest.mark.parametrize("settings", [{"size": 8000}, {"size": "max"}])
def test_a_section_with_ten_times_its_quota_is_not_all_tokenised(project, monkeypatch, settings):
    project.source("press", [prose(n, 40) for n in range(1000)])
    project.source("capped", [prose((n, 1), 40) for n in range(1000)], cap=400, priority=2)
    project.source("legal", [prose(-n, 40) for n in range(1, 101)], section="legal")
    project.build(design={"press": 50, "legal": 50}, **settings)
    counted = project.table("ledger").filter(section="press")["tokens"].count()
    assert 100 <= counted < 400
    monkeypatch.setattr("corpora.sample.counting._SPARE_DOCUMENTS", 10**6)
    project.build(design={"press": 50, "legal": 50}, out=project.folder / "all", **settings)
    assert project.table("ledger", project.folder / "all")["tokens"].count() == 2100
    columns = ["id", "outcome", "reason"]
    assert project.table("ledger")[columns].equals(
        project.table("ledger", project.folder / "all")[columns]
    )
