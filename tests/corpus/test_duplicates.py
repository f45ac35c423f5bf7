import pytest
from samples import jaccard, prose, rewritten


def survivors(project):
    """For each input row, the row number (from 0) of its survivor, or None."""
    ledger = project.table("ledger")
    rows = {identifier: row for row, identifier in enumerate(ledger["id"])}
    return [rows.get(identifier) for identifier in ledger["duplicate_of"]]


@pytest.mark.parametrize("web_first", [False, True])
def test_the_edited_copy_survives(project, web_first):
    article = prose(1, 400)
    project.source("a-paper", [article])
    project.source("b-crawl", [rewritten(article, 2) + " Leggi anche."], kind="web", section="blog")
    project.sources.sort(key=lambda source: (source["kind"] == "web") != web_first)
    result = project.build()
    assert survivors(project) == [None, 0]
    assert "blog to press 1" in result.stdout


def test_then_the_earlier_source_then_the_longer_then_the_lower_id(project):
    one, two, three = (prose(n, 300) for n in range(3))
    project.source("a", [one, two, two + " Fine.", three, three])
    project.source("b", [one + " Fine."])
    project.build()
    ids = project.table("ledger")["id"]
    assert survivors(project) == [None, 2, None, *([None, 3] if ids[3] < ids[4] else [4, None]), 0]


def test_numbers_and_short_texts_count(project):
    decree = "Con decreto n. {} del {} marzo {} è concesso un contributo di {} euro al comune {}."
    texts = [decree.format(12, 3, 1998, 4000, 7), decree.format(85, 21, 2004, 950, 7)]
    project.source("acts", [*texts, "Va tutto bene", "Non mi piace", "Va tutto bene"])
    project.source("marks", ["!!!", "???"], filters="none")
    project.build()
    data = project.table("data")["text"].to_list()
    assert sorted(data) == sorted([*texts, "Va tutto bene", "Non mi piace", "!!!", "???"])


def test_a_chain_of_rewrites_does_not_collapse(project):
    chain = [prose(0, 1000)]
    for step in range(1, 10):
        chain.append(rewritten(chain[-1], 12, step))
    assert jaccard(chain[0], chain[1]) > 0.85 and jaccard(chain[0], chain[-1]) < 0.5
    project.source("chain", chain)
    project.build()
    found = survivors(project)
    assert 2 <= found.count(None) <= 6
    for row, survivor in enumerate(found):
        assert survivor is None or (
            found[survivor] is None and jaccard(chain[row], chain[survivor]) > 0.6
        )


def test_no_novel_is_removed(project):
    project.source("novels", [prose(n, 8000) for n in range(200)])
    project.build()
    assert set(project.outcomes()) == {"selected"}


def test_a_hundred_thousand_copies(project):
    project.source("pages", [prose(0, 30)] * 100_000)
    project.build()
    ledger = project.table("ledger")
    (survivor,) = ledger.filter(outcome="selected")["id"]
    assert (ledger["duplicate_of"] == survivor).sum() == 99_999


def test_planted_copies_are_found_and_distant_ones_kept(project, monkeypatch):
    monkeypatch.setattr("corpora.dedup.survivors.TASK_KEYS", 2000)
    monkeypatch.setattr("corpora.dedup.clusters.SHARD_CANDIDATES", 40)
    originals = [prose(n, 400) for n in range(400)]
    near, far = ([rewritten(text, changes) for text in originals] for changes in (6, 22))
    assert 0.85 <= jaccard(originals[0], near[0]) < 0.87 and jaccard(originals[0], far[0]) < 0.6
    for name, texts in (("a", originals), ("b", near), ("c", far)):
        project.source(name, texts)
    project.build()
    found = survivors(project)
    assert sum(found[400 + n] == n for n in range(400)) >= 392
    assert sum(survivor is not None for survivor in found[800:]) <= 1
    project.build(similarity=0.5)
    assert sum(survivor is not None for survivor in survivors(project)[800:]) > 250
