"""Measure whether a corpus made a better model: benchmarks, texts, ratings, statistics, studies.

import judge
print(judge.run_study("study.yaml", "out/study").verdict)
"""

from typing import TYPE_CHECKING

from corpora.lazy import lazy_names

if TYPE_CHECKING:
    from judge.benchmarks.run import evaluate_models as evaluate_models
    from judge.raters.run import judge_texts as judge_texts
    from judge.raters.settings import Judge as Judge
    from judge.raters.sheets import export_sheet as export_sheet
    from judge.raters.sheets import import_sheets as import_sheets
    from judge.stats.compare import compare_ratings as compare_ratings
    from judge.study.run import run_study as run_study
    from judge.study.settings import Study as Study
    from judge.writing.generate import generate_texts as generate_texts
    from judge.writing.prompts import Generation as Generation

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "benchmarks.run": ["evaluate_models"],
        "raters.run": ["judge_texts"],
        "raters.settings": ["Judge"],
        "raters.sheets": ["export_sheet", "import_sheets"],
        "stats.compare": ["compare_ratings"],
        "study.run": ["run_study"],
        "study.settings": ["Study"],
        "writing.generate": ["generate_texts"],
        "writing.prompts": ["Generation"],
    },
)
