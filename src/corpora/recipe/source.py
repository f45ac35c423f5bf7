"""A recipe's sources: every key that a user can write, with its default."""

import codecs
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from corpora.recipe.rules import Kind, parse_overrides
from corpora.settings import AnyCase, Count, Settings

Format = Literal[
    "jsonl", "parquet", "csv", "tsv", "warc", "text", "markdown", "html", "xml", "pdf", "epub",
    "docx", "zip", "tar",
]  # fmt: skip
AUTO = "auto"


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f"unknown encoding '{name}'. Try utf-8, cp1252 or utf-16.") from None
    return codecs.lookup(name).name


RuleOverrides = Annotated[
    Any,
    PlainValidator(
        parse_overrides, json_schema_input_type=dict[str, float | Literal["none"]] | Literal["none"]
    ),
]


class Column(Settings):
    """A value that each document brings in one of its fields."""

    column: str
    """The field; `metadata.genre` reaches into a nested one."""


class Labels(Column):
    """A section that each document brings in one of its fields."""

    map: dict[str, str] | None = None
    """The section that each of the field's labels stands for."""
    otherwise: str | None = None
    """The section of a document that is left without one, or `auto`."""


def _name_or(block: type[Column]) -> BeforeValidator:
    def parse(value: Any) -> str | Column:
        if isinstance(value, str) and value.strip():
            return AUTO if value.strip().lower() == AUTO else value.strip()
        if isinstance(value, dict | Column):
            return block.model_validate(dict(value))
        raise ValueError("expected a name, or {column: FIELD}")

    return BeforeValidator(parse)


class Step(Settings):
    """A cleaning step of the user's own."""

    fasttext: str | None = None
    """A fastText quality model: a path, or hf://OWNER/NAME[/FILE]."""
    label: str | None = None
    """The model's label for the text to keep."""
    min_score: float = Field(default=0.5, ge=0, le=1)
    """The lowest probability of that label that is kept."""
    block: str | None = None
    """A datatrove block: the name of a stock one, MODULE:CLASS or FILE.py:CLASS."""
    options: dict[str, Any] = {}
    """The block's arguments."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.fasttext) == bool(self.block) or bool(self.fasttext) != bool(self.label):
            raise ValueError("write {fasttext: MODEL, label: LABEL}, or {block: NAME}")
        return self


class Source(Settings):
    """Files that share an origin and the way they are treated."""

    name: str = Field(min_length=1)
    """A name, unique in the recipe. It is part of each document's id."""
    path: str = Field(min_length=1)
    """A file, folder or glob; local or any fsspec URL."""
    kind: Annotated[Kind, AnyCase]
    """`edited` for published text, `web` for crawled pages."""
    section: Annotated[str | Labels, _name_or(Labels)] = "general"
    """The section of its documents, a column, or `auto`. Only a `natural` design can do without."""
    license: Annotated[str | Column, _name_or(Column)] = "unknown"
    """The licence of its documents."""
    filters: RuleOverrides = None
    """`none`, or overrides of the rules that go with its kind."""
    share: bool = False
    """Whether its text may be shown or passed on."""
    where: str | None = None
    """A SQL condition on the input's fields; other documents are rejected."""
    group: str | None = None
    """The field that ties chapters or versions together, so that they are held out as one."""
    text: str = "text"
    """The field that holds the text."""
    id: str | None = None
    """The field that holds the input's own id; `id` if there is one."""
    url: str | None = None
    """The field that holds the URL; `url` if there is one."""
    priority: int | None = Field(default=None, ge=-1000, le=1000)
    """Higher priorities fill quotas first. The default is 1 for edited and 0 for web."""
    cap: Count | None = None
    """The most tokens to take from this source, before repeats."""
    format: Annotated[Format, AnyCase] | None = None
    """The format of all its files, when their names do not tell."""
    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    """The encoding of its files, when they do not tell."""
    metadata: str | None = None
    """A table with a `file` column, whose other columns become fields of those files."""
    repeated_lines: Annotated[int, Field(ge=2)] | Literal["none"] | None = None
    """Remove lines that stand on this many pages of one site. The default is 10 for web."""
    steps: list[Step] = []
    """Quality models or datatrove blocks to run on its documents."""

    @property
    def fill_priority(self) -> int:
        """`priority`, or the default for the kind."""
        return int(self.kind == "edited") if self.priority is None else self.priority

    @property
    def default_section(self) -> str | None:
        """The section of a document that brings none of its own; it may be `auto`."""
        if isinstance(self.section, Labels):
            return self.section.otherwise
        return None if self.metadata and "section" not in self.model_fields_set else self.section

    @property
    def sole_section(self) -> str | None:
        """The section of all its documents, if the recipe alone tells."""
        varies = self.metadata or self.is_auto or isinstance(self.section, Labels)
        return None if varies else self.default_section

    @property
    def is_auto(self) -> bool:
        """Whether rules and the classifier give its documents their sections."""
        return (self.default_section or "").lower() == AUTO

    @property
    def site_line_pages(self) -> int | None:
        """`repeated_lines`, or the default for the kind."""
        if self.repeated_lines is None:
            return 10 if self.kind == "web" and self.filters != "none" else None
        return None if self.repeated_lines == "none" else self.repeated_lines
