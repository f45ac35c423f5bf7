"""Markdown, with provenance from its YAML front matter."""

import re
from contextlib import suppress

import yaml
from lxml import etree
from markdown_it import MarkdownIt

from corpora.formats import Fields, document
from corpora.formats.html import whole_text
from corpora.formats.isbn import standard_isbn
from corpora.formats.markup import first
from corpora.formats.text import decoded

_FRONT_MATTER = re.compile(r"(?s)\s*---[ \r]*\n(.{0,20000}?\n)(?:---|\.\.\.)[ \r]*\n")
_TOML_FRONT_MATTER = re.compile(r"(?s)\A\s*\+{3}[ \r]*\n.{0,20000}?\n\+{3}")
_NOTE_MARK = re.compile(r"(?m)(^)\[\^[\w-]+\]:|\[\^[\w-]+\]")
_TAGS = (
    "a|b|i|u|p|br|hr|em|div|img|sub|sup|span|code|pre|strong|table|tr|td|th|ul|ol|li|h[1-6]|figure"
)
# Other words in angle brackets are text: <name>, or a <script> that is talked about.
_NOT_A_TAG = re.compile(rf"(?i)<(?!!--|/?(?:{_TAGS}|figcaption|details|summary|iframe)[\s/>])")
_RENDERER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
for _kind in ("html_inline", "html_block"):
    _RENDERER.add_render_rule(
        _kind, lambda _, tokens, at, *rest: _NOT_A_TAG.sub("&lt;", tokens[at].content)
    )


def parse(data: bytes, encoding: str | None) -> list[Fields]:
    text, stated = decoded(data, encoding), {}
    with suppress(yaml.YAMLError):
        match = _FRONT_MATTER.match(text)
        if match and isinstance(block := yaml.load(match[1], yaml.BaseLoader), dict):
            text, stated = text[match.end() :], {key.lower(): v for key, v in block.items()}
    if toml := _TOML_FRONT_MATTER.match(text):
        text = text[toml.end() :]
    if "[^" in text:
        text = _NOTE_MARK.sub(lambda mark: "\n" * (mark[1] is not None), text)
    tree = etree.HTML(f"<body>{_RENDERER.render(text)}</body>")
    known = {name: _plain(stated.get(name)) for name in ("title", "author", "date", "url")}
    known["title"] = known["title"] or first(tree, "//h1") or ""
    return [document(whole_text(tree), isbn=standard_isbn(_plain(stated.get("isbn"))), **known)]


def _plain(value: object) -> str:
    values = value if isinstance(value, list) else [value]
    return "; ".join(item for item in values if isinstance(item, str))
