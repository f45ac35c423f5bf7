import json
import runpy
import subprocess
import sys

import jsonschema
import pytest
import yaml
from samples import DEMO, ROOT, corpora, prose

from corpora import InputError, Recipe
from corpora.recipe.designs import shipped_designs
from corpora.schemas import schemas

VALID = """\
language: it
design: coris
sources:
  - {name: news, path: news.jsonl, section: press, kind: web}
"""


def load(tmp_path, text):
    (tmp_path / "recipe.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return Recipe.load(tmp_path / "recipe.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VALID + "heldot: 1%", "unknown key 'heldot'. Did you mean 'heldout'?"),
        (VALID.replace("path", "pth"), "sources[news]: unknown key 'pth'. Did you mean 'path'?"),
        (VALID.replace(", kind: web", ""), "sources[news].kind: this key is required"),
        (VALID.replace("press", "pres"), "no section 'pres'. Did you mean 'press'?"),
        (VALID.replace("coris", "corsi"), "Did you mean 'coris'?"),
        (VALID.replace("coris", "{press: 60, web: 30}"), "add up to 90"),
        (VALID.replace("web}", "web, filters: {min_word: 3}}"), "Did you mean 'min_words'?"),
        (VALID + VALID.splitlines()[-1], "2 sources are named 'news'"),
        (VALID + "design: brown", "line 5: the key 'design' is given twice"),
        (VALID + "size: 11,6B", "size: '11,6B' is not a plain count"),
        (VALID + "size: 50.000", "size: '50.000' is not a plain count"),
        (VALID + "heldout: 0.5", "heldout: '0.5' is unclear"),
        (VALID + "mask: [emails]", "mask[1]"),
        (VALID + "\tseed: 1", "line 5"),
        ("", "expected lines of the form 'key: value'"),
        ("a: " + "[" * 5000, "nested too deeply"),
        (VALID.encode() + b"name: citt\xe0 ", "not UTF-8"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_a_wrong_recipe_names_the_file_and_the_place(tmp_path, text, message):
    with pytest.raises(InputError, match=r"recipe\.yaml") as error:
        load(tmp_path, text)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("written", "tokens"),
    [
        ("11.6B", 11_600_000_000),
        ("200m", 200_000_000),
        ("50,000", 50_000),
        ("1e6", 10**6),
        ("MAX", "max"),
    ],
)
def test_sizes(tmp_path, written, tokens):
    assert load(tmp_path, f"{VALID}size: {written}").size == tokens


def test_yaml_does_not_reinterpret_values(tmp_path):
    text = VALID.replace("it", "no") + "name: 2024\nslurm: {partition: a, time: 4:00:00}"
    recipe = load(tmp_path, text.encode("utf-16"))
    assert (recipe.language.code, recipe.name, recipe.slurm.time) == ("no", "2024", "4:00:00")


def test_shipped_designs():
    designs = shipped_designs()
    assert list(designs) == ["coris", "brown", "coca", "syn2020", "corpes"]
    assert list(designs["coris"].values()) == [38, 25, 12, 10, 10, 5]
    assert all(sum(shares.values()) == pytest.approx(100) for shares in designs.values())


@pytest.mark.parametrize("name", ["demo", "coris"])
def test_shipped_recipes_fit_the_code_and_the_schema(name):
    path = ROOT / "pipelines" / f"{name}.yaml"
    assert Recipe.load(path).design == shipped_designs()["coris"]
    jsonschema.validate(yaml.safe_load(path.read_bytes()), schemas()["recipe"])


def test_a_corpus_fits_the_schemas(project):
    project.source("web", path=str(DEMO / "web.jsonl"), kind="web")
    project.build()
    jsonschema.validate(project.manifest(), schemas()["manifest"])
    for folder, name in (("data", "document"), ("ledger", "ledger")):
        for row in project.table(folder).iter_rows(named=True):
            jsonschema.validate(row, schemas()[name])


def test_help_has_examples_and_loads_no_heavy_library():
    assert all("Example:" in corpora(*name, "--help").stdout for name in ([], ["build"], ["audit"]))
    code = "import sys, corpora.cli; print({'numpy', 'pydantic', 'datatrove'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_our_steps_run_in_a_stock_datatrove_pipeline(tmp_path):
    runpy.run_path(str(ROOT / "pipelines" / "datatrove_steps.py"))["clean"](DEMO, tmp_path)
    kept, removed = (
        [
            json.loads(line)
            for p in (tmp_path / name).iterdir()
            for line in p.read_bytes().splitlines()
        ]
        for name in ("kept", "removed")
    )
    assert len(kept) + len(removed) == 20
    assert {row["metadata"]["planted"] for row in removed} == {"foreign", "junk"}
    assert all(row["metadata"]["filter_reason"] for row in removed)
    assert all(row["metadata"]["language_score"] > 0.65 and "Ã" not in row["text"] for row in kept)


def test_repeat_without_quotas_is_refused_and_not_ignored(project):
    project.source("news", [prose(1)])
    assert "`natural` has no quotas" in project.refused(repeat={"press": 2})


def test_a_filter_that_cannot_act_does_not_pass_unremarked(project):
    project.source("news", [prose(1)])
    assert "0.3 for 30%" in project.refused(filters={"edited": {"max_duplicate_lines": 30}})
    result = project.build(filters={"sections": {"pres": {"min_words": 500}}}, mask="none")
    assert "no effect for pres" in result.stdout
