"""report.html: one file without scripts, in which every string from the data is escaped."""

from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from corpora.audit.checks import Check
from corpora.audit.makeup import TOP
from corpora.audit.profile import Profile, Showable
from corpora.audit.summary import NO_SECTION, WITHDRAWN, Summary, lost_sources
from corpora.disk import write_whole
from corpora.provenance.decisions import MEANINGS
from corpora.report import charts
from corpora.store.corpus import Corpus
from corpora.store.folder import PAGE_MARK, REPORT, is_ours

_MAX_SECTIONS, _YEAR_BARS = 40, 40


def short(number: float) -> str:
    """16.7M, 204K, 950."""
    for unit, size in (("T", 1e12), ("B", 1e9), ("M", 1e6), ("K", 1e3)):
        if number >= 0.9995 * size:
            return f"{number / size:.3g}{unit}"
    return f"{number:.0f}"


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"short": short, "n": "{:,}".format}
    environment.globals |= {"mark": PAGE_MARK, "top": TOP, "meanings": MEANINGS}
    return environment


def write_report(
    corpus: Corpus,
    checks: list[Check],
    summary: Summary,
    profile: Profile | None,
    showable: Showable | None,
) -> Path | None:
    """Returns its path, unless a page of someone's own stands there."""
    if not is_ours(path := corpus.path / REPORT):
        return None
    sections = [s for s in summary.sections if s.section != NO_SECTION][:_MAX_SECTIONS]
    colours = charts.colours([section.section for section in sections])
    page = (
        templates()
        .get_template("page.html")
        .render(
            manifest=corpus.manifest,
            checks=checks,
            summary=summary,
            warnings=[WITHDRAWN] * corpus.holds_withdrawn_text + lost_sources(corpus.manifest),
            sections=sections,
            colours=colours,
            flow=charts.flow(corpus.manifest, colours),
            width=charts.WIDTH,
            rejections=_rejections(corpus, list(colours)),
            profile=profile,
            showable=showable,
            years=_year_bars(profile.makeup.years) if profile else [],
        )
    )
    write_whole(path, page)
    return path


def _rejections(corpus: Corpus, sections: list[str]) -> list[tuple[str, Counter[Any]]]:
    """Documents by reason, then by section; None is any other or no section."""
    table = defaultdict[str, Counter[Any]](Counter)
    for tally in corpus.manifest.counts:
        if tally.outcome in ("rejected", "unreadable", "withdrawn"):
            name = (
                tally.reason if tally.outcome == "rejected" else f"{tally.outcome}: {tally.reason}"
            )
            table[name or ""][tally.section if tally.section in sections else None] += (
                tally.documents
            )
    return sorted(table.items(), key=lambda row: (-row[1].total(), row[0]))


def _year_bars(years: list[tuple[int, int]]) -> list[tuple[int, int]]:
    if not years:
        return []
    step = next(n for n in (1, 2, 5, 10, 20, 50) if (years[-1][0] - years[0][0]) / n < _YEAR_BARS)
    bars = dict.fromkeys(range(years[0][0] // step * step, years[-1][0] + 1, step), 0)
    for year, tokens in years:
        bars[year // step * step] += tokens
    return list(bars.items())
