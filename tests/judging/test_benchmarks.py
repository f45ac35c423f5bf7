import json
import subprocess
import sys
from pathlib import Path

import lm_eval
import pytest
import yaml
from samples import DATA, corpora, jsonl, needs_data, prose
from small_models import SMOL

import judge
from corpora import InputError
from corpora.settings import read_yaml
from judge.benchmarks import ita_bench
from judge.benchmarks.questions import read_questions
from judge.benchmarks.tasks import find_benchmarks


def lm_evals_xcopa(folder, data):
    """lm-eval's own definition of the task, reading a local file."""
    shipped = Path(lm_eval.__file__).parent / "tasks" / "xcopa" / "default_it.yaml"
    source = {"dataset_path": "json", "dataset_kwargs": {"data_files": {"test": str(data)}}}
    task = {
        "include": str(shipped),
        "task": "theirs",
        "dataset_name": None,
        "validation_split": None,
    }
    folder.mkdir()
    (folder / "theirs.yaml").write_text(yaml.safe_dump(task | source))
    return folder


def test_a_local_xcopa_file_scores_as_lm_evals_own_task(tiny_model, tmp_path):
    rows = [
        {"premise": prose(n, 6), "choice1": prose((n, 1), 3), "choice2": prose((n, 2), 3)}
        | {"question": ["cause", "effect"][n % 2], "label": n // 2 % 2}
        for n in range(40)
    ]
    (data := tmp_path / "ours.jsonl").write_bytes(jsonl(rows))
    tasks = [str(data), str(lm_evals_xcopa(tmp_path / "tasks", data))]
    ours, _, theirs = judge.evaluate_models([tiny_model], tasks)
    assert (ours.task, theirs.task, ours.chance, ours.questions) == ("ours", "theirs", 0.5, 40)
    assert (ours.answers, ours.standard_error) == (theirs.answers, theirs.standard_error)

    out = tmp_path / "scores.csv"
    result = corpora(
        "eval", f"one={tiny_model}", f"two={tiny_model}", "--tasks", data, "--out", out
    )
    figure = f"{100 * ours.value:.1f} ± {100 * ours.standard_error:.1f}"
    assert f"ours acc 40 50.0 {figure} {figure}" in " ".join(result.stdout.split())
    assert len(out.read_text().splitlines()) == 5


@pytest.mark.hub
@needs_data
def test_eval_equals_lm_evals_command_line_on_xcopa(tmp_path):
    data = DATA / "benchmarks" / "xcopa-it-test.jsonl"
    theirs = [
        sys.executable,
        "-m",
        "lm_eval",
        "--model",
        "hf",
        "--model_args",
        f"pretrained={SMOL}",
    ]
    theirs += [
        "--tasks",
        lm_evals_xcopa(tmp_path / "tasks", data) / "theirs.yaml",
        "--device",
        "cpu",
    ]
    subprocess.run([*theirs, "--batch_size", "16", "--output_path", tmp_path / "out"], check=True)
    results = json.loads(next(tmp_path.rglob("results*.json")).read_text())["results"]["theirs"]
    ours, _ = json.loads(corpora("eval", SMOL, "--tasks", data, "--json").stdout)
    assert (ours["value"], ours["questions"]) == (results["acc,none"], 500)
    assert ours["standard_error"] == pytest.approx(results["acc_stderr,none"])


@pytest.mark.slow
def test_lm_evals_own_tasks_are_found_by_name(tmp_path):
    assert [b.spec for b in find_benchmarks(["xcopa_it"], "it", tmp_path)] == ["xcopa_it"]
    with pytest.raises(InputError, match="Did you mean 'ita-bench'"):
        find_benchmarks(["itabench"], "it", tmp_path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", jsonl([{"question": "{{1+1}}?", "choices": ["sì", "no"], "label": 1}])),
        (
            "a.jsonl",
            jsonl([{"Question": "{{1+1}}?", "options": [{"A": "sì"}, {"B": "no"}], "answer": "b"}]),
        ),
        ("a.csv", "Quiz\n\nquestion;A;B;C;Answer\n{{1+1}}?;sì;no;;no\n".encode("cp1252")),
    ],
)
def test_layouts_of_local_questions(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    expected = {"prompt": "Domanda: {{1+1}}?\nRisposta:", "choices": ["sì", "no"], "label": 1}
    assert read_questions(tmp_path / name, "it") == [expected]


@pytest.mark.parametrize(
    ("choices", "answer"),
    [(["a1", "b1"], 2), (["1", "2"], "1"), (["x", "y"], "z"), (["in", "a"], "a"), ([1, 5], 1)],
)
def test_an_answer_that_names_no_single_choice_is_refused(tmp_path, choices, answer):
    (tmp_path / "a.jsonl").write_bytes(
        jsonl([{"question": "?", "choices": choices, "answer": answer}])
    )
    with pytest.raises(InputError, match=r"line 1.*counted from 0"):
        read_questions(tmp_path / "a.jsonl", "it")


def row(question="Q?", choices=("x", "y"), label=1, **metadata):
    return {
        "input_translation": question,
        "choices_translation": choices,
        "label": label,
        "metadata": metadata,
    }


SUBJECTS = read_yaml(Path(ita_bench.__file__).with_name("mmlu_subjects.yaml"))
OTHER_SUBJECTS = [row(choices=["x"] * 4, subject=s) for s in SUBJECTS if s != "anatomy"]
ASKED = "Domanda: Q?\nRisposta: "
TRUTHFUL = row(
    choices={"mc1": ["x", "y"], "mc2": ["x", "y", "z"]}, label={"mc1": [1, 0], "mc2": [1, 1, 0]}
)
MMLU = 'Le seguenti sono domande a scelta multipla (con risposte) su "{}".\n\n'


# The text that ITA-Bench's own task files score for the right choice.
@pytest.mark.parametrize(
    ("task", "record", "expected"),
    [
        ("arc_challenge", row(), ASKED + "y"),
        ("arc_easy", row(label="0"), ASKED + "x"),
        ("boolq", row(label=True), "Domanda: Q?\nRisposta (Sì o No): Sì"),
        ("gsm8k", row(label=72), ASKED + "x"),
        ("hellaswag", row(" Va. [title] Poi [step] no", ["x", "[a]y"]), "Va. Poi no y"),
        ("mmlu", row(subject="anatomy"), MMLU.format("anatomia") + ASKED + "y"),
        ("piqa", row(category="question"), ASKED + "y"),
        ("piqa", row(category="topic"), "Q?\ny"),
        ("piqa", row(category="property"), "Q?: y"),
        ("piqa", row(category="text_completion"), "Q? y"),
        ("sciq", row(), ASKED + "y"),
        ("truthfulqa_mc1", TRUTHFUL, ASKED + "x"),
        ("winogrande", row("Poi _ corre."), "Poi y corre."),
    ],
)
def test_ita_bench_asks_what_the_original_asks(monkeypatch, tmp_path, task, record, expected):
    monkeypatch.setattr(
        ita_bench, "download", lambda *_: [record, *OTHER_SUBJECTS * (task == "mmlu")]
    )
    (benchmark,) = find_benchmarks([f"ita_{task}"], "it", tmp_path)
    loaded = benchmark.load()["tasks"]["ita_mmlu_anatomy" if task == "mmlu" else f"ita_{task}"]
    loaded.build_all_requests()
    assert "".join(loaded.instances[loaded.doc_to_target(loaded.eval_docs[0])].args) == expected


def test_mmlu_weighs_subjects_alike_and_truthfulqa_has_its_own_chance(tiny_model, monkeypatch):
    # Equal choices tie, and the first wins, so only anatomy's questions are right.
    mmlu = OTHER_SUBJECTS + [row(choices=["x"] * 4, label=0, subject="anatomy")] * 44
    monkeypatch.setattr(
        ita_bench, "download", lambda name, *_: mmlu if "mmlu" in name else [TRUTHFUL]
    )
    accuracy, _, truthful = judge.evaluate_models([tiny_model], ["ita_mmlu", "ita_truthfulqa_mc2"])
    assert (accuracy.value, accuracy.chance, accuracy.questions) == (
        pytest.approx(1 / 57),
        0.25,
        100,
    )
    assert truthful.chance == pytest.approx(2 / 3) and 0 < truthful.value < 1


def test_a_build_keeps_the_questions_of_an_lm_eval_task_out(project):
    row = {"premise": "La ragazza aprì piano la porta.", "question": "cause", "label": 0}
    row |= {"choice1": "Il bambino dormiva.", "choice2": "Era in ritardo."}
    lm_evals_xcopa(project.folder / "tasks", project.write("xcopa.jsonl", [row]))
    project.source("press", [f"{prose(1)} {row['premise']} {row['choice2']}", prose(2)])
    project.build(decontaminate="tasks/theirs.yaml")
    assert project.table("ledger")["detail"].to_list() == ["theirs, question 1", None]
