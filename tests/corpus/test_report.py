import html
import json
import re
import shutil
import subprocess

import fasttext
import numpy as np
import polars as pl
import pytest
from samples import corpora, prose

import corpora as api

ATTACK = "<script>document.title='hit'</script><img src=x onerror=\"document.title='hit'\">"
PROBE = """<script>onload = () => { document.body.dataset.found = JSON.stringify({
  title: document.title, scripts: document.scripts.length, images: document.images.length,
  text: document.querySelector('blockquote div').textContent,
  overflows: document.documentElement.scrollWidth > innerWidth,
  bars: [...document.querySelectorAll('.share')].map(row =>
    [...row.children].map(part => part.getBoundingClientRect().right)) }) }</script>"""


@pytest.fixture
def hostile(project):
    fields = {"author": ATTACK, "title": "ada@example.org", "license": ATTACK, "date": "1999"}
    rows = [{"text": f"{ATTACK} ada@example.org {prose(n, 30 + n)}", **fields} for n in range(40)]
    project.source(ATTACK, rows, path="a.jsonl", share=True, license={"column": "license"})
    project.source(
        "closed", [f"Segretissimo {prose(-n, 30 + n)}" for n in range(40)], section="legal"
    )
    project.build(name=ATTACK, design={"press": 60, "legal": 40}, tolerance=0.5)
    return project


def test_pages_hold_no_markup_masked_data_or_closed_text(hostile):
    page = (hostile.out / "report.html").read_text()
    assert "&lt;script&gt;" in page and "[EMAIL]" in page
    assert not re.search(r"(?i)<script|<img|<link|ada@|segretissimo|https?://", page)
    for name in ("README.md", "training-content.md"):
        assert "<script" not in (hostile.out / name).read_text().split("\n---\n")[-1]
    assert "segretissimo" in corpora("audit", hostile.out).stdout


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
@pytest.mark.parametrize("width", [1200, 500])
def test_the_report_in_a_browser(hostile, tmp_path, width):
    # Without the page's own policy, so that escaping alone has to hold.
    page = re.sub("<meta http-equiv.*?>", PROBE, (hostile.out / "report.html").read_text())
    (copy := tmp_path / "page.html").write_text(page)
    offline = ["--disable-background-networking", "--disable-component-update", "--no-first-run"]
    command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--dump-dom", *offline]
    command += [
        f"--user-data-dir={tmp_path / 'profile'}",
        f"--window-size={width},900",
        copy.as_uri(),
    ]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    found = json.loads(html.unescape(re.search('data-found="(.*?)"', shown)[1]))
    assert found["title"].startswith(ATTACK) and found["text"].startswith(ATTACK)
    assert (found["scripts"], found["images"], found["overflows"]) == (1, 0, False)
    assert all(abs(bar - target) < 8 for bar, target in found["bars"]) and len(found["bars"]) == 2


def test_a_section_that_is_mostly_one_author_is_flagged(project):
    rows = [{"text": prose(n, 100), "author": "Ada" if n < 12 else f"A{n}"} for n in range(20)]
    project.source("a", rows[:15], section="fiction")
    project.source("b", rows[15:], section="fiction")
    project.build()
    (variety,) = api.audit_corpus(project.out).profile.makeup.variety
    assert variety.flags == ["fiction is 60% one author: Ada"]
    effective = (variety.effective_documents, variety.effective_sources, variety.effective_authors)
    assert effective == (20, 1.6, round(1 / (0.6**2 + 8 * 0.05**2), 1))


def test_likeness_tells_the_same_kind_of_text_from_another(project):
    def laws(seed):
        return " ".join(f"{word} comma ai sensi" for word in prose(seed, 50).split())

    project.source("press", [prose(n, 200) for n in range(60)])
    project.source("legal", [prose(-n, 200) for n in range(1, 60)], section="legal")
    project.write("reference/Press/a.jsonl", [prose(("r", n), 200) for n in range(60)])
    project.write("reference/b.jsonl", [{"text": laws(n), "section": "legal"} for n in range(60)])
    project.build()
    legal, press = api.audit_corpus(
        project.out, reference=project.folder / "reference"
    ).profile.likeness
    assert 0.8 < press.ratio < 1.25 and legal.ratio > 3
    assert "Likeness" in (project.out / "report.html").read_text()


def test_predicted_shares_are_unverified_until_pages_are_labelled(project):
    lines = [
        f"__label__{word} {word} {prose(n, 3)}\n" for n in range(300) for word in ("press", "legal")
    ]
    path = str(project.write("train.txt", "".join(lines).encode()))
    model = fasttext.train_supervised(path, lr=1, epoch=20, dim=8, thread=1, verbose=0)
    model.save_model(str(project.folder / "m.bin"))
    # A quarter of the pages that look like press are legal.
    pages = [{"text": "press " * 4 + prose(n, 16), "id": str(n % 4 == 0)} for n in range(400)]
    project.source("web", pages, section="auto", filters="none")
    project.source("laws", [prose(-n, 20) for n in range(1, 401)], section="legal")
    project.build(classifier="m.bin", design={"press": 50, "legal": 50})
    press = api.audit_corpus(project.out).profile.predicted[0]
    assert (press.predicted, press.verified, press.corrected) == (50, False, None)
    assert "unverified" in (project.out / "report.html").read_text()

    corpora(
        "sections",
        "sample",
        project.out,
        "--out",
        sheet := project.folder / "s.csv",
        "--count",
        120,
    )
    truth = pl.col("source_id").replace({"True": "legal", "False": "press"})
    labels = pl.read_csv(sheet).join(project.table("data").select("id", "source_id"), "id")
    labels.with_columns(section=truth).write_csv(sheet)
    assert "120 labelled" in corpora("audit", project.out, "--labels", sheet).stdout
    press, legal = api.audit_corpus(project.out).profile.predicted
    share = (labels["source_id"] == "False").mean()
    assert press.corrected == pytest.approx(50 * share, abs=0.01) and press.low < 37.5 < press.high
    assert press.high - press.low == pytest.approx(
        50 * 3.92 * np.sqrt(share * (1 - share) / 120), rel=0.15
    )
    assert legal.corrected + press.corrected == pytest.approx(100)
    assert "unverified" not in (project.out / "report.html").read_text()

    result = corpora(
        "audit",
        project.folder / "web.jsonl",
        "--design",
        "press=60,legal=40",
        "--classifier",
        project.folder / "m.bin",
        "--json",
    )
    assert (result.exit_code, json.loads(result.stdout)["distance"]) == (1, 40)


def test_any_data_set_is_measured_by_its_own_labels(project):
    rows = [
        {"body": "x" * size, "genre": genre}
        for genre, size in (("Press", 600), ("legal", 200), ("?", 200))
    ]
    pl.DataFrame(rows).write_parquet(path := project.folder / "theirs.parquet")
    result = api.audit_dataset(path, {"press": 50, "legal": 50}, text="body", section="genre")
    assert (result.distance, result.usable, result.unsorted, result.limited_by) == (
        25,
        40,
        20,
        "legal",
    )


def test_a_source_that_gives_nothing_is_named_with_the_remedy(project):
    project.source("good", [prose(n) for n in range(5)])
    project.source("stubs", [prose(n, 20) for n in range(10, 15)], kind="web")
    project.source("chosen", [{"text": prose(20), "year": 1900}], where="year > 2000")
    said = project.build().stdout
    for shown in (said, (project.out / "report.html").read_text()):
        assert "stubs: 5 of 5 documents were rejected, " in shown
        assert "Check its `kind` and `filters`." in shown
        assert "good: " not in shown and "chosen: " not in shown
