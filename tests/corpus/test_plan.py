import csv
import gzip
import io
import json

import polars as pl
import publications as made
import pyarrow as pa
import pytest
from samples import DATA, corpora, jsonl, needs_data, prose

import corpora as api
from corpora.build.inputs import find_inputs
from corpora.read.sampling import Sample
from corpora.read.survey import reader, survey, surveyed


@pytest.fixture(scope="module")
def texts():
    return [prose(n, 100 + n % 400) for n in range(4000)]


def packed(name, texts):
    if name.endswith("parquet"):
        pl.DataFrame({"text": texts}).write_parquet(data := io.BytesIO(), row_group_size=100)
        return {name: data.getvalue()}
    if name.endswith("csv"):
        csv.writer(data := io.StringIO()).writerows([["text"], *([text] for text in texts)])
        return {name: data.getvalue().encode()}
    files = {f"{n}.txt": text.encode() for n, text in enumerate(texts)}
    makers = {
        "a.jsonl": lambda: jsonl(texts),
        "a.jsonl.gz": lambda: gzip.compress(jsonl(texts), 1),
        "a.jsonl.zst": lambda: pa.compress(jsonl(texts), "zstd", asbytes=True),
        "a.wet.gz": lambda: made.warc(
            ("http://a.it", None, "text/plain", t.encode()) for t in texts
        ),
        "a.zip": lambda: made.zipped(files),
        "a.tar": lambda: made.tarred({f"{n}.jsonl": jsonl(texts[n::20]) for n in range(20)}),
    }
    return {name: makers[name]()} if name in makers else files


@pytest.mark.parametrize(
    "name",
    [
        "a.jsonl",
        "a.jsonl.gz",
        "a.jsonl.zst",
        "a.parquet",
        "a.csv",
        "a.wet.gz",
        "a.zip",
        "a.tar",
        "files",
    ],
)
def test_a_sample_stands_for_the_whole(project, texts, name, tmp_path):
    for file, content in packed(name, texts).items():
        project.write(f"in/{file}", content)
    project.source("in", path="in")
    sample = Sample(find_inputs(api.Recipe.load(project.recipe())), tmp_path, 0)
    estimate = 0
    for number, taken in enumerate(sample.taken[0]):
        (folder := tmp_path / f"survey{number}").mkdir()
        ((file, pieces),) = surveyed(taken.copy, survey([taken.copy], folder)[0], folder)
        for item in (item for piece in pieces for item in reader(file).read(file, piece, folder)):
            own = (
                item["text"].to_pylist()
                if isinstance(item, pa.RecordBatch)
                else [item.fields["text"]]
            )
            estimate += taken.scale * sum(map(len, own))
    assert estimate == pytest.approx(sum(map(len, texts)), rel=0.1)
    # A header, footer or directory has to be read too, and these files are small.
    most = {"a.csv": 0.25, "a.parquet": 0.15, "a.zip": 0.15}.get(name, 0.11)
    assert sample.bytes_read <= most * sample.total_bytes


def test_a_plan_of_a_small_input_is_exact_and_shows_what_is_rejected(project):
    project.source(
        "press", [prose(n) for n in range(30)] + ["12 34 56 78 ada@example.org 90 12 34 56 78"]
    )
    project.source("legal", [prose(-n) for n in range(1, 6)], section="legal")
    recipe = project.recipe(design={"press": 50, "legal": 50}, repeat={"legal": 2}, size=5000)
    plan = json.loads(corpora("plan", recipe, "--json").stdout)
    assert (plan["feasible"]["estimate"], plan["limited_by"]) == (1600, "legal")
    assert "[EMAIL]" in plan["rejections"][0]["examples"][0]["text"]
    assert "`size` is more than" in corpora("plan", recipe).stdout
    assert not project.out.exists()


@needs_data
@pytest.mark.slow
def test_a_tenth_of_real_text_tells_the_feasible_size(project):
    for folder in sorted((DATA / "italian").iterdir()):
        project.source(folder.name, path=str(folder), section=folder.name)
    recipe = project.recipe(design="coris")
    plan, real = api.plan_corpus(recipe), api.build_corpus(recipe, project.out).summary.tokens
    assert plan.bytes_read <= plan.input_bytes / 10 and plan.limited_by == "press"
    assert plan.feasible.estimate == pytest.approx(real, rel=0.1)
    assert plan.feasible.low <= real <= plan.feasible.high


def test_a_field_that_only_unread_files_have_is_not_refused(project, texts):
    project.write("in/big.jsonl", texts)
    project.write("in/small.jsonl", [{"text": prose("book"), "work": "a"}])
    project.source("mixed", path="in", group="work")
    assert api.plan_corpus(project.recipe(), workers=1).feasible.estimate
    project.sources[0]["group"] = "wrok"
    assert "no field 'wrok'" in project.refused()
