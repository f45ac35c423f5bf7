"""The peer: FineWeb-2's Italian recipe on stock datatrove. It runs in its own environment.

python stock_datatrove.py build DATA OUT LID_MODEL TOKENIZER    the whole recipe
python stock_datatrove.py verdicts DATA OUT LID_MODEL           each document's filter verdict
"""

import json
import sys

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.dedup import minhash
from datatrove.pipeline.filters import (
    FineWebQualityFilter,
    GopherQualityFilter,
    GopherRepetitionFilter,
    LanguageFilter,
)
from datatrove.pipeline.formatters import FTFYFormatter, PIIFormatter
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.tokens import TokensCounter
from datatrove.pipeline.writers import JsonlWriter, ParquetWriter

LANGUAGE = "ita_Latn"
STOP_WORDS = "di e il la in a del che è della un per nel l' con da i una"


def filters(lid_model):
    language = LanguageFilter(languages=["it"])
    language.model.MODEL_URL = lid_model
    return [
        language,
        GopherRepetitionFilter(
            language=LANGUAGE,
            dup_line_frac=0.246,
            dup_para_frac=None,
            dup_line_char_frac=None,
            dup_para_char_frac=None,
            top_n_grams=((2, 0.198), (3, 0.156), (4, 0.133)),
            dup_n_grams=((5, 0.144), (6, 0.136), (7, 0.127), (8, 0.118), (9, 0.109), (10, 0.1)),
        ),
        FineWebQualityFilter(
            language=LANGUAGE,
            line_punct_thr=0.025,
            new_line_ratio=0.2,
            char_duplicates_ratio=0.1,
            short_line_thr=999,
        ),
        GopherQualityFilter(
            language=LANGUAGE,
            min_avg_word_length=3,
            max_avg_word_length=21,
            max_non_alpha_words_ratio=0.807,
            stop_words=STOP_WORDS.split(),
        ),
    ]


def reader(data):
    return JsonlReader(data, glob_pattern="**/*.jsonl.zst")


def only_id_and_text(_writer, document):
    # The Parquet writer takes its schema from the first document, and the sources' fields differ.
    return {"id": document.id, "text": document.text, "tokens": document.metadata["token_count"]}


def build(data, out, lid_model, tokenizer):
    config = minhash.MinhashConfig(n_grams=5, num_buckets=14, hashes_per_bucket=8)
    kept = f"{out}/filtered"
    stages = [
        ([reader(data), *filters(lid_model), JsonlWriter(kept, compression=None)], 1),
        ([JsonlReader(kept), minhash.MinhashDedupSignature(f"{out}/sigs", config, LANGUAGE)], 1),
        ([minhash.MinhashDedupBuckets(f"{out}/sigs", f"{out}/pairs", config=config)], 14),
        ([minhash.MinhashDedupCluster(f"{out}/pairs", f"{out}/remove", config=config)], 1),
        (
            [
                JsonlReader(kept),
                minhash.MinhashDedupFilter(f"{out}/remove"),
                FTFYFormatter(),
                PIIFormatter(),
                TokensCounter(tokenizer),
                ParquetWriter(f"{out}/data", adapter=only_id_and_text),
            ],
            1,
        ),
    ]
    for number, (pipeline, tasks) in enumerate(stages):
        logs = f"{out}/logs/{number}"
        LocalPipelineExecutor(pipeline, tasks=tasks, workers=1, logging_dir=logs).run()


def verdicts(data, out, lid_model):
    steps = filters(lid_model)
    with open(out, "w") as file:
        for document in reader(data).run():
            reason = None
            for step in steps:
                result = step.filter(document)
                if result is not True:
                    reason = result[1] if isinstance(result, tuple) else "language"
                    break
            print(json.dumps({"id": document.id, "reason": reason}), file=file)


if __name__ == "__main__":
    {"build": build, "verdicts": verdicts}[sys.argv[1]](*sys.argv[2:])
