"""The geometry of the report's drawings. The template turns it into SVG, and escapes the labels."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise

import humanize

from corpora.store.manifest import Manifest

WIDTH, _HEIGHT, _GAP, _NODE = 1040, 330, 7, 10
_COLUMNS = (190, 370, 530, 690, 860)
_SOURCES, _LABEL_HEIGHT = 12, 15
COLOURS = ("#2f6db5", "#d9822b", "#3d9970", "#8e5bb5", "#c94f6d", "#b59a1f", "#1f9fb0", "#8a6b4d")
_KEPT, _LOST = "#5b7590", "#b4bac2"
_STAGES = ("read", "passed the filters", "unique")
# The stage after which each outcome leaves the flow.
_LEAVES = {
    "unreadable": 0,
    "withdrawn": 0,
    "rejected": 0,
    "duplicate": 1,
    "heldout": 2,
    "surplus": 2,
}
_Key = tuple[int, str, str]


@dataclass
class Node:
    name: str
    size: str
    x: float
    y: float
    height: float
    colour: str
    side: str
    """Where its label stands: left, right or above."""


@dataclass(frozen=True)
class Flow:
    nodes: list[Node]
    ribbons: list[tuple[str, str]]
    """A path and its colour."""
    height: float


def colours(sections: list[str]) -> dict[str, str]:
    return {name: COLOURS[number % len(COLOURS)] for number, name in enumerate(sections)}


def flow(manifest: Manifest, section_colours: dict[str, str]) -> Flow:
    """Bytes of text, from the sources through each stage to the sections."""
    links, sizes = _links(manifest, list(section_colours)), Counter[_Key]()
    for (start, end), size in links.items():
        sizes[start] += size * (start[0] == 0)
        sizes[end] += size
    scale = _HEIGHT / max(sum(size for key, size in sizes.items() if key[0] == 0), 1)
    nodes, tops = dict[_Key, Node](), defaultdict[int, float](lambda: 26)
    for key in sorted(sizes, key=lambda key: (key[0], key[1] == "lost")):
        column, kind, name = key
        colour = (
            section_colours.get(name, _KEPT)
            if kind == "section"
            else _LOST
            if kind == "lost"
            else _KEPT
        )
        side = "left" if column == 0 else "above" if kind == "stage" else "right"
        tops[column] += 4 * _GAP * (kind == "lost" and not any(k[:2] == key[:2] for k in nodes))
        height = max(sizes[key] * scale, 1)
        y = tops[column] + max(_LABEL_HEIGHT - height, 0) / 2 * (kind != "stage")
        nodes[key] = Node(
            name, humanize.naturalsize(sizes[key]), _COLUMNS[column], y, height, colour, side
        )
        tops[column] += max(height, _LABEL_HEIGHT) + _GAP
    ribbons, leaving, entering = (
        [],
        defaultdict[_Key, float](float),
        defaultdict[_Key, float](float),
    )
    for (start, end), size in sorted(
        links.items(), key=lambda link: [nodes[key].y for key in link[0]]
    ):
        a, b, thick = nodes[start], nodes[end], max(size * scale, 0.6)
        x0, x1, y0, y1 = a.x + _NODE, b.x, a.y + leaving[start], b.y + entering[end]
        leaving[start] += size * scale
        entering[end] += size * scale
        middle = (x0 + x1) / 2
        there = f"M{x0},{y0:.1f}C{middle},{y0:.1f} {middle},{y1:.1f} {x1},{y1:.1f}v{thick:.1f}"
        back = f"C{middle},{y1 + thick:.1f} {middle},{y0 + thick:.1f} {x0},{y0 + thick:.1f}z"
        ribbons.append((there + back, b.colour))
    return Flow(list(nodes.values()), ribbons, max(tops.values(), default=0) + 4)


def _links(manifest: Manifest, sections: list[str]) -> Counter[tuple[_Key, _Key]]:
    by_source = Counter[str]()
    for tally in manifest.counts:
        by_source[tally.source] += tally.bytes
    named = [name for name, _ in by_source.most_common(_SOURCES - (len(by_source) > _SOURCES))]
    others = f"{len(by_source) - len(named):,} other sources"
    stages = [(column, "stage", name) for column, name in enumerate(_STAGES, 1)]
    links = Counter({((0, "source", name), stages[0]): 0 for name in (*named, others)})
    links.update({(stages[-1], (4, "section", name)): 0 for name in sections})
    for tally in manifest.counts:
        last = _LEAVES.get(tally.outcome, len(stages) - 1)
        end = (last + 2, "lost", tally.outcome.replace("heldout", "held out"))
        if tally.outcome == "selected":
            end = (4, "section", tally.section or "")
        path = [
            (0, "source", tally.source if tally.source in named else others),
            *stages[: last + 1],
            end,
        ]
        for pair in pairwise(path):
            links[pair] += tally.bytes
    return +links
