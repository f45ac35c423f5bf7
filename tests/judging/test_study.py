import json
import math
from html.parser import HTMLParser

import jsonschema
import pytest
import torch
import yaml
from mock_judge import mock_judge, says, text_in
from runs import wait_until
from samples import ROOT, Project, corpora, jsonl, prose, rewritten
from slurm_cluster import ask, needs_slurm, slurm_cluster
from transformers import AutoModelForCausalLM, AutoTokenizer

import judge
from corpora import Progress, audit_corpus, withdraw
from corpora.audit.summary import Summary
from judge.cache import Cache
from judge.heldout import Document
from judge.models import Model
from judge.raters.check import outcome
from judge.report.page import write_report
from judge.schemas import schemas
from judge.stats.clustered import Estimate
from judge.stats.compare import Comparison, Difference
from judge.study.bits import BitsRow, document_bits
from judge.study.findings import Findings, conclude
from judge.writing.texts import Text

ARMS = {
    "balanced": {},
    "natural": {"design": "natural"},
    "web": {"design": "natural", "sources": ["web"]},
}
RUN = {"model": "nano", "sequence_length": 32, "batch_size": 8, "steps": 4, "precision": "fp32"}


class Stages(Progress):
    def __init__(self):
        self.seen = []

    def start(self, stage, total):
        self.seen.append(stage)

    count = start


def study_file(project, **settings):
    edited = {
        section: [prose((section, n), 112) for n in range(60)] for section in ("press", "fiction")
    }
    for section, texts in edited.items():
        project.source(section, texts, section=section)
    # The web has near copies of some edited texts, and quotes from others.
    pages = [prose(("web", n)) for n in range(40)] + [rewritten(t, 1) for t in edited["press"][:30]]
    pages += [f"{prose(('quote', n), 60)} {text}" for n, text in enumerate(edited["fiction"])]
    project.source("web", pages, kind="web", filters="none")
    project.recipe(
        design={"press": 50, "fiction": 50}, heldout="10%", tolerance=1, tokenizer={"train": 300}
    )
    project.write("run.yaml", yaml.safe_dump(RUN).encode())
    study = {"recipe": "recipe.yaml", "run": "run.yaml", "seeds": [0, 1], "arms": ARMS}
    study["generation"] = {"samples": 1, "max_tokens": 6}
    return project.write("study.yaml", yaml.safe_dump(study | settings, sort_keys=False).encode())


def test_arms_share_their_size_tokenizer_and_a_heldout_set_that_none_trains_on(project):
    stages = Stages()
    findings = judge.run_study(
        study_file(project), project.out, until="build", workers=1, progress=stages
    )
    assert stages.seen.count("scan") == 1, "the sources are scanned once for all arms"
    sizes = [arm.tokens for arm in findings.arms.values()]
    assert max(sizes) - min(sizes) < 0.02 * max(sizes)
    folders = {arm: project.out / "corpora" / arm for arm in ARMS}
    heldout = project.table("heldout", folders["balanced"])
    assert len(heldout) > 10
    for folder in folders.values():
        assert audit_corpus(folder).passed
        assert project.table("heldout", folder).equals(heldout)
        trained_on = " ".join(project.table("data", folder)["text"])
        assert not any(
            text[20:80] in trained_on or text[-80:-20] in trained_on for text in heldout["text"]
        )
    assert set(project.table("data", folders["web"])["source"]) == {"web"}
    assert "not_in_arm" in project.table("ledger", folders["web"])["reason"]
    shares = {arm: summary.sections for arm, summary in findings.arms.items()}
    assert [round(section.share / 10) for section in shares["balanced"]] == [5, 5]


def test_a_study_keeps_its_benchmarks_out_of_its_corpora(project):
    project.write(
        "quiz.jsonl", [{"question": prose(("web", 3)), "A": "sì", "B": "no", "answer": 0}]
    )
    for decontaminate in (True, False):
        study = study_file(project, benchmarks=["quiz.jsonl"], decontaminate=decontaminate)
        judge.run_study(study, project.out, until="build")
        ledger = project.table("ledger", project.out / "corpora" / "web")
        assert len(ledger.filter(reason="contaminated")) == decontaminate
        project.sources.clear()


def test_a_whole_study_and_a_rerun_that_does_no_work(project, tiny_model):
    questions = [
        {"question": prose(n, 4), "choices": ["sì", "no", "forse"], "label": n % 3}
        for n in range(9)
    ]
    project.write("quiz.jsonl", jsonl(questions))
    with mock_judge(lambda request: says(str(len(text_in(request)) % 5 + 1))) as server:
        more = {"references": [f"outsider={tiny_model}"], "benchmarks": ["quiz.jsonl"]}
        study = study_file(project, judges=[{"url": server.url, "model": "dice"}], **more)
        result = corpora("study", study, "--out", project.out, "--workers", 1)
        assert result.exit_code == 0, result.output
        asked, first = len(server.requests), (project.out / "findings.json").read_bytes()
        stages = Stages()
        findings = judge.run_study(study, project.out, workers=1, progress=stages)
    assert (stages.seen, len(server.requests)) == ([], asked)
    assert (project.out / "findings.json").read_bytes() == first
    assert [line.partition(":")[0] for line in findings.verdict] == [
        "balanced against natural",
        "balanced against web",
    ]
    assert "dice FAILED its check" in result.stdout and "no evidence" in result.stdout
    read_by = {row.part: list(row.bits_per_byte) for row in findings.bits}
    assert (read_by["press"], read_by["web pages"]) == ([*ARMS, "outsider"], list(ARMS))
    assert {(score["model"], score["seed"]) for score in findings.benchmarks} >= {
        ("web", 1),
        ("outsider", None),
    }
    page = (project.out / "report.html").read_text()
    assert findings.verdict[0] in page and page.index("FAILED its check") < page.index("<h2>")
    assert page.count("<img") == 3 and "http" not in page.replace("http-equiv", "").split("<img")[0]


def test_bits_equal_transformers_loss_in_any_batch(tiny_model):
    documents = [Document("", "a", "edited", True, prose(n, 5 + 9 * n)) for n in range(4)]
    ours = document_bits(Model.find(tiny_model), documents, 40, Cache(None), Progress())
    model, tokenizer = (
        AutoModelForCausalLM.from_pretrained(tiny_model),
        AutoTokenizer.from_pretrained(tiny_model),
    )
    for document, found in zip(documents, ours, strict=True):
        ids = torch.tensor([[0, *tokenizer.encode(document.text)]])
        windows = [ids[:, start : start + 41] for start in range(0, ids.shape[1] - 1, 40)]
        nats = sum(model(w, labels=w).loss.item() * (w.shape[1] - 1) for w in windows)
        assert found == pytest.approx(nats / math.log(2), rel=1e-5)


@pytest.mark.parametrize(
    ("bits", "points", "judge_wins", "verdict"),
    [
        ((-0.1, 0.01), (0.5, 0.01), 30, "a is better on held-out text and ratings"),
        ((0.1, 0.01), (0.5, 0.01), 30, "a is better on ratings; b is better on held-out text"),
        ((-0.1, 0.2), (0.5, 0.2), 30, "no detectable difference"),
        ((-0.1, 0.2), (0.5, 0.01), 15, "no detectable difference"),
    ],
)
def test_the_verdict_rests_on_corrected_tests_and_checked_judges(bits, points, judge_wins, verdict):
    on_bits, on_points = (Estimate(value, -1, 1, 0.001, p_holm) for value, p_holm in (bits, points))
    findings = Findings(
        "",
        dict.fromkeys("ab", Summary("", "", 1, 1, 1, [], {}, [])),
        [0, 1],
        bits=[BitsRow("", 99, 1, {}, {"b": on_bits})],
    )
    findings.checks = [
        outcome("j", "fluency", [(4, 2)] * judge_wins + [(3, 3)] * (30 - judge_wins))
    ]
    findings.ratings = Comparison(
        differences=[Difference("j", "fluency", "a", "b", 9, 0, 6, on_points, None)]
    )
    conclude(findings)
    assert findings.verdict == [f"a against b: {verdict}."]


def test_case_20_a_text_stays_text_in_the_report(tmp_path):
    hostile = '<script>alert(1)</script> {{ 7*7 }} "><img src=x onerror=y>'
    write_report(tmp_path / "r.html", Findings(hostile), texts=[Text(*[hostile] * 8)])
    tags, text, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), text.append
    parser.feed((tmp_path / "r.html").read_text())
    assert not {"script", "img"} & set(tags) and text.count(hostile) == 6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"arms": ARMS | {"x": {"sources": ["wbe"]}}}, "arms.x: the recipe has no source 'wbe'"),
        ({"arms": ARMS | {"x": {"design": "coris"}}}, "the design has no section 'academic'"),
        ({"arms": ARMS | {"x": {"tokenizer": "a"}}}, "unknown key 'tokenizer'"),
        ({"arms": ARMS | {"../x": {}}}, "arms"),
        ({"seeds": [1, 1]}, "given twice"),
        ({"references": ["./missing"]}, "holds no model"),
        ({"benchmarks": ["missing.jsonl"]}, "missing.jsonl"),
        ({"judges": [{"url": "http://127.0.0.1/v1"}]}, "needs `model`"),
        (
            {"judges": [{"url": "http://127.0.0.1/v1", "model": "m", "key_variable": "UNSET_KEY"}]},
            "UNSET_KEY",
        ),
    ],
)
def test_mistakes_are_refused_before_any_work(project, settings, message):
    result = corpora("study", study_file(project, **settings), "--out", project.out)
    assert result.exit_code == 2 and message in result.stderr
    assert not project.out.exists()


@pytest.mark.parametrize("name", ["study", "demo-study"])
def test_the_shipped_studies_are_sound(name):
    study = judge.Study.load(path := ROOT / "pipelines" / f"{name}.yaml")
    jsonschema.validate(yaml.safe_load(path.read_text()), schemas()["study"])
    assert list(study.recipes()) == list(ARMS) and study.load_run().model.layers


@pytest.mark.slow
@needs_slurm
def test_steps_run_as_slurm_jobs(tiny_model, tmp_path):
    project = Project(tmp_path)
    study = study_file(project, seeds=[0], slurm={"partition": "main", "cpus": 1, "memory": "4G"})
    (tmp_path / "cluster").mkdir()
    with slurm_cluster(tmp_path / "cluster"):
        writing = ["generate", tiny_model, "--samples", 1, "--max-tokens", 4, "--slurm", study]
        assert "Submitted" in corpora(*writing, "--out", tmp_path / "a $b.jsonl").stdout
        submitted = corpora(
            "study", study, "--out", project.out, "--until", "train", "--slurm", "--json"
        )
        assert json.loads(submitted.stdout)["job"] == "2"
        wait_until(lambda: not ask("squeue", "-h"), 300)
    assert len((tmp_path / "a $b.jsonl").read_bytes().splitlines()) == 6
    assert len(list(project.out.glob("runs/*/seed-0/model"))) == 3
    assert not (project.out / "texts.jsonl").exists()


def test_no_run_starts_on_withdrawn_text(project):
    study_file(project)
    recipe, run = project.folder / "recipe.yaml", project.folder / "run.yaml"
    run.write_text(yaml.safe_dump(RUN | {"corpus": "out"}))
    assert corpora("build", recipe, "--out", project.out).exit_code == 0
    withdraw(recipe, id=project.table("data")["id"][0])
    refused = corpora("train", run, "--out", project.folder / "run")
    assert refused.exit_code == 2 and "has been withdrawn" in refused.stderr
    assert "has been withdrawn" in audit_corpus(project.out).report.read_text()
    assert corpora("build", recipe, "--out", project.out).exit_code == 0
    assert corpora("train", run, "--out", project.folder / "run").exit_code == 0


def test_a_study_in_a_language_without_prompts_needs_them_only_for_a_judge(project):
    study = study_file(project, seeds=[0], arms={"a": {}, "b": {"design": "natural"}})
    recipe = yaml.safe_load((path := project.folder / "recipe.yaml").read_text())
    sources = [source | {"filters": "none"} for source in recipe["sources"]]
    path.write_text(yaml.safe_dump(recipe | {"language": "es", "sources": sources}))
    assert judge.run_study(study, project.out, workers=1).verdict
    assert not (project.out / "texts.jsonl").exists()
    study.write_text(study.read_text() + "judges: [{url: 'http://127.0.0.1:9/v1', model: m}]")
    assert "no set in 'es'" in corpora("study", study, "--out", project.out).stderr
