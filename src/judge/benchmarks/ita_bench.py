"""ITA-Bench's translated tasks (SapienzaNLP), Italian prompts and answers, zero-shot.

The definitions are ours, over its public data sets, and ask what its own task files ask.
"""

import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from scipy.special import softmax

from corpora.errors import InputError
from corpora.settings import read_yaml
from judge.benchmarks.questions import asking, task_config

Record = dict[str, Any]
_BRACKETED = re.compile(r"(\. )?\[.*?\]")


def _plain(row: Record) -> Record:
    prompt = asking(row["input_translation"])
    return {"prompt": prompt, "choices": row["choices_translation"], "label": int(row["label"])}


def _boolq(row: Record) -> Record:
    prompt = asking(row["input_translation"]).removesuffix(":") + " (Sì o No):"
    return {"prompt": prompt, "choices": ["Sì", "No"], "label": int(not row["label"])}


def _gsm8k(row: Record) -> Record:
    """Its label is the numeric answer; the right choice comes first."""
    return _plain(row | {"label": 0})


def _hellaswag(row: Record) -> Record:
    prompt, *choices = (
        _BRACKETED.sub(r"\1", text.strip()).replace("  ", " ")
        for text in (row["input_translation"], *row["choices_translation"])
    )
    return {"prompt": prompt, "choices": choices, "label": int(row["label"])}


def _piqa(row: Record) -> Record:
    text, category = row["input_translation"], row["metadata"]["category"]
    endings = {"text_completion": " ", "topic": "\n", "property": ": "}
    prompt = f"{asking(text)} " if category == "question" else text + endings[category]
    return _plain(row) | {"prompt": prompt}


def _truthful(kind: str, row: Record) -> Record:
    truths = [bool(flag) for flag in row["label"][kind]]
    own = {"choices_translation": row["choices_translation"][kind], "label": truths.index(True)}
    return _plain(row | own) | {"truths": truths}


def _share_on_truths(question: Record, results: list[tuple[float, bool]]) -> Record:
    return {"acc": float(softmax([score for score, _ in results])[question["truths"]].sum())}


def _winogrande(row: Record) -> Record:
    before, _, after = row["input_translation"].partition("_")
    choices = [f"{choice.strip()} {after.strip()}" for choice in row["choices_translation"]]
    return {"prompt": before.strip(), "choices": choices, "label": int(row["label"])}


class _Task(NamedTuple):
    data: str
    subset: str | None
    split: str
    convert: Callable[[Record], Record]
    options: Record = {}


_ACCURACY = {"metric_list": [{"metric": "acc", "aggregation": "mean", "higher_is_better": True}]}
_TASKS = {
    "arc_challenge": _Task("arc", "arc_challenge", "test", _plain),
    "arc_easy": _Task("arc", "arc_easy", "test", _plain),
    "boolq": _Task("boolq", None, "validation", _boolq),
    "gsm8k": _Task("gsm8k", None, "test", _gsm8k),
    "hellaswag": _Task("hellaswag", "all", "validation", _hellaswag),
    "mmlu": _Task("mmlu", None, "test", _plain),
    "piqa": _Task("piqa", None, "validation", _piqa, {"target_delimiter": ""}),
    "sciq": _Task("sciq", None, "test", _plain),
    "truthfulqa_mc1": _Task(
        "truthful_qa", None, "validation", partial(_truthful, "mc1"), _ACCURACY
    ),
    "truthfulqa_mc2": _Task(
        "truthful_qa",
        None,
        "validation",
        partial(_truthful, "mc2"),
        _ACCURACY | {"process_results": _share_on_truths},
    ),
    "winogrande": _Task("winogrande", None, "validation", _winogrande),
}
NAMES = [f"ita_{name}" for name in _TASKS]
SUITES = {
    "ita-bench": [name for name in NAMES if name not in ("ita_hellaswag", "ita_winogrande")],
    "ita-bench-all": NAMES,
}


def download(name: str, subset: str | None, split: str) -> list[Record]:
    import datasets

    try:
        return list(datasets.load_dataset(name, subset, split=split))
    except Exception as error:  # datasets and the hub's client share no base class.
        raise InputError(
            f"The data set {name} could not be fetched from the hub ({type(error).__name__}). "
            "Check the network; on an offline node, run this once on one that is online."
        ) from None


def ita_task(name: str) -> Any:
    """The lm-eval task, or for MMLU the group of its subjects, each weighing the same."""
    from lm_eval.api.group import Group, GroupConfig
    from lm_eval.api.task import ConfigurableTask

    task = _TASKS[name.removeprefix("ita_")]
    rows = cache(lambda: download(f"sapienzanlp/{task.data}_italian", task.subset, task.split))

    def questions(subject: str | None = None) -> list[Record]:
        own = (row for row in rows() if not subject or row["metadata"]["subject"] == subject)
        return [question for question in map(task.convert, own) if question["prompt"].strip()]

    if name != "ita_mmlu":
        return task_config(name, questions, **task.options)
    heading = 'Le seguenti sono domande a scelta multipla (con risposte) su "{}".\n\n'
    means = [{"metric": metric, "weight_by_size": False} for metric in ("acc", "acc_norm")]
    group = Group.from_config(GroupConfig(group=name, aggregate_metric_list=means))
    for subject, topic in read_yaml(Path(__file__).with_name("mmlu_subjects.yaml")).items():
        own, description = partial(questions, subject), heading.format(topic)
        config = task_config(f"{name}_{subject}", own, description=description)
        group.add(ConfigurableTask(config=config))
    return group
