import json
import shutil

import polars as pl
import pytest
from samples import ROOT, corpora, demo
from tokenizers import Tokenizer

from corpora.disk import checksum

CORIS = {"press": 38, "fiction": 25, "academic": 12, "legal": 10, "miscellanea": 10, "ephemera": 5}


@pytest.fixture(scope="module")
def demo_corpus(tmp_path_factory):
    out = tmp_path_factory.mktemp("demo") / "out"
    assert corpora("build", ROOT / "pipelines" / "demo.yaml", "--out", out).exit_code == 0
    return out


def test_the_demo_meets_coris_by_an_independent_count(demo_corpus):
    tokenizer = Tokenizer.from_file(str(demo_corpus / "tokenizer.json"))
    tokens = dict.fromkeys(CORIS, 0)
    for row in pl.read_parquet(demo_corpus / "data").iter_rows(named=True):
        tokens[row["section"]] += len(tokenizer.encode(row["text"])) * row["repeats"]
    shares = {name: 100 * count / sum(tokens.values()) for name, count in tokens.items()}
    assert shares == pytest.approx(CORIS, abs=0.1)
    report = json.loads(corpora("audit", demo_corpus, "--json", "--recount").stdout)
    assert report["passed"]
    assert {row["section"]: row["tokens"] for row in report["summary"]["sections"]} == tokens


def test_the_demo_finds_all_that_was_planted(demo_corpus):
    ledger = pl.read_parquet(demo_corpus / "ledger")
    assert len(ledger) == 140
    rows = {row["source_id"]: row for row in ledger.iter_rows(named=True)}
    for page in demo("web"):
        row = rows[page["id"]]
        if page["planted"].endswith("copy"):
            assert row["duplicate_of"] == rows[page["copy_of"]]["id"]
        assert (row["outcome"] == "rejected") == (page["planted"] in ("foreign", "junk"))


def change_rows(path, **columns):
    pl.read_parquet(path).with_columns(**columns).write_parquet(path)


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


PRESS, LEDGER = "data/press/00000.parquet", "ledger/00000.parquet"
DAMAGE = {
    "files": lambda out: shutil.copy(out / PRESS, out / "data/press/00001.parquet"),
    "checksums": lambda out: flip_a_byte(out / LEDGER),
    "shares": lambda out: (out / PRESS).unlink(),
    "ledger": lambda out: pl.read_parquet(out / LEDGER)[1:].write_parquet(out / LEDGER),
    "documents": lambda out: change_rows(out / PRESS, id=pl.col("id").str.reverse()),
    "token files": lambda out: flip_a_byte(out / "tokens/legal/00000.ds.repeats"),
    "recount": lambda out: flip_a_byte(out / "tokens/legal/00000.ds"),
}


@pytest.mark.parametrize("check", DAMAGE)
def test_each_check_can_fail(demo_corpus, tmp_path, check):
    DAMAGE[check](out := shutil.copytree(demo_corpus, tmp_path / "out"))
    result = corpora("audit", out, "--json", "--recount")
    assert result.exit_code == 1
    assert check in [c["name"] for c in json.loads(result.stdout)["checks"] if c["breaches"]]


@pytest.mark.parametrize("name", [PRESS, LEDGER, "tokenizer.json", "tokens/press/00000.ds"])
def test_an_unreadable_file_is_a_breach_and_not_a_crash(demo_corpus, tmp_path, name):
    out = shutil.copytree(demo_corpus, tmp_path / "out")
    (out / name).write_bytes(b"junk")
    result = corpora("audit", out, "--recount")
    assert result.exit_code == 1 and f"{name} does not match its checksum" in result.stdout


def test_a_folder_without_a_corpus(tmp_path):
    result = corpora("audit", tmp_path)
    assert result.exit_code == 2 and "corpora build" in result.stderr


def swap(left, right):
    contents = left.read_bytes(), right.read_bytes()
    right.write_bytes(contents[0]), left.write_bytes(contents[1])


TAMPERING = {
    "deleted": lambda out: (out / "heldout/press/00000.parquet").unlink(),
    "altered": lambda out: change_rows(out / PRESS, text=pl.col("text").str.to_uppercase()),
    "swapped": lambda out: swap(out / PRESS, out / "data/legal/00000.parquet"),
    "section": lambda out: change_rows(
        out / PRESS, section=pl.col("section").shift(fill_value="legal")
    ),
    "ledger section": lambda out: change_rows(out / LEDGER, section=pl.col("section").shift(1)),
}


@pytest.mark.parametrize("change", TAMPERING)
def test_tampering_fails_even_if_the_manifest_is_made_to_agree(demo_corpus, tmp_path, change):
    TAMPERING[change](out := shutil.copytree(demo_corpus, tmp_path / "out"))
    assert corpora("audit", out).exit_code == 1
    assert "Audit failed" in (out / "report.html").read_text()
    manifest = json.loads((out / "manifest.json").read_bytes())
    manifest["files"] = {
        name: {"bytes": (out / name).stat().st_size, "sha256": checksum(out / name)}
        for name in manifest["files"]
        if (out / name).exists()
    }
    (out / "manifest.json").write_text(json.dumps(manifest))
    assert corpora("audit", out, "--recount").exit_code == 1
