"""The cleaning steps of corpora among stock datatrove blocks.

python pipelines/datatrove_steps.py pipelines/demo out/steps
"""

import sys

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.filters import LambdaFilter
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter

from corpora.clean import LanguageFilter, Mask, QualityFilter, Repair, ToBatches, ToDocuments


def clean(data, out):
    removed = JsonlWriter(f"{out}/removed", compression=None)
    pipeline = [
        JsonlReader(str(data), glob_pattern="web.jsonl"),
        LambdaFilter(lambda document: document.metadata["url"].startswith("http")),
        ToBatches(),
        Repair(),
        LanguageFilter("it"),
        Mask("it"),
        QualityFilter.shipped("it", "web", min_words=40),
        ToDocuments(exclusion_writer=removed),
        JsonlWriter(f"{out}/kept", compression=None),
    ]
    LocalPipelineExecutor(pipeline, logging_dir=f"{out}/logs").run()


if __name__ == "__main__":
    clean(*sys.argv[1:])
