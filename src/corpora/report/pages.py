"""All pages of a new corpus: the report, the data set card and the training-content summary."""

import re
from collections import defaultdict
from typing import Any

import yaml

from corpora.audit.checks import Check
from corpora.audit.profile import profile
from corpora.audit.summary import summarise
from corpora.disk import write_whole
from corpora.recipe.languages import base_language
from corpora.report.html import templates, write_report
from corpora.store.corpus import Corpus
from corpora.store.folder import CARD, CONTENT


def write_pages(corpus: Corpus, checks: list[Check]) -> None:
    summary, (found, showable) = summarise(corpus.manifest), profile(corpus)
    write_report(corpus, checks, summary, found, showable)
    facts = {"manifest": corpus.manifest, "summary": summary, "profile": found, "text": _as_text}
    facts |= {"sources": _sources(corpus), "front_matter": _front_matter(corpus)}
    for name, template in ((CARD, "card.md"), (CONTENT, "content.md")):
        write_whole(corpus.path / name, templates().get_template(template).render(facts))


def _as_text(value: object) -> str:
    """Escaped for Markdown, so that a name from the data is never a tag, link or table."""
    plain = " ".join(str(value).split())[:120].replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"([\\`*\[\]|]|(?<!\w)_)", r"\\\1", plain)


def _front_matter(corpus: Corpus) -> str:
    splits = [
        {"split": split, "path": f"{folder}/*/*.parquet"}
        for split, folder in (("train", "data"), ("validation", "heldout"))
        if corpus.shards(folder)
    ]
    card = {
        "pretty_name": corpus.manifest.name,
        "language": [base_language(corpus.manifest.recipe["language"]["code"])],
        "license": "other",
        "task_categories": ["text-generation"],
        "configs": [{"config_name": "default", "data_files": splits}] if splits else [],
    }
    return yaml.safe_dump(card, sort_keys=False, allow_unicode=True)


def _sources(corpus: Corpus) -> list[dict[str, Any]]:
    """Each source's settings, with what was selected of it."""
    sums = defaultdict[str, dict[str, int]](lambda: {"documents": 0, "bytes": 0, "used_tokens": 0})
    for tally in (tally for tally in corpus.manifest.counts if tally.outcome == "selected"):
        for name in sums[tally.source]:
            sums[tally.source][name] += getattr(tally, name)
    return [source | sums[source["name"]] for source in corpus.manifest.recipe["sources"]]
