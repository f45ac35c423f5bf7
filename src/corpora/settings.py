"""Strict YAML settings files: loading, the value types they share, and readable errors."""

import os
import re
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationError,
    model_validator,
)

from corpora.errors import InputError, suggestion

MAX_SETTINGS_BYTES = 4 << 20
MAX_SETTINGS_VALUES = 2_000_000


class Settings(BaseModel):
    """A block of settings that refuses keys it does not know."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggestion(str(key), cls.model_fields)}")
        return {key: value for key, value in data.items() if value is not None}

    @classmethod
    def checked(cls, data: Any, origin: str) -> Self:
        """Validate a dictionary. Raises `InputError`, with each fault after `origin`."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            faults = [_describe(fault, data) for fault in error.errors()[:10]]
            raise InputError("\n".join(f"{origin}: {fault}" for fault in faults)) from None


class SettingsFile(Settings):
    """Settings that fill a file, whose paths are relative to that file."""

    _folder: Path = PrivateAttr(default_factory=Path.cwd)
    _origin: str = PrivateAttr("settings")

    @property
    def origin(self) -> str:
        """What to call these settings in a message."""
        return self._origin

    @property
    def folder(self) -> Path:
        """The folder that relative paths start from."""
        return self._folder

    def resolve(self, path: str) -> Path:
        """A local path from these settings, made absolute."""
        return self.folder / os.path.expanduser(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read and validate a YAML file. Raises `InputError`."""
        return cls.parse(read_yaml(Path(path)), Path(path).parent, origin=str(path))

    @classmethod
    def parse(
        cls, data: Any, folder: str | os.PathLike[str] = ".", origin: str | None = None
    ) -> Self:
        """Validate a dictionary, with paths relative to `folder`. Raises `InputError`."""
        origin = origin or cls.__name__.lower()
        settings = cls.checked(data, origin)
        settings._folder, settings._origin = Path(folder).absolute(), origin
        return settings


def _describe(fault: Any, data: Any) -> str:
    place = ""
    for step in fault["loc"]:
        if isinstance(step, int) and isinstance(data, list):
            data = data[step]
            name = data.get("name") if isinstance(data, dict) else None
            place += f"[{name or step + 1}]"
        else:
            data = data.get(step) if isinstance(data, dict) else None
            place += f".{step}"
    message = {
        "missing": "this key is required; add it",
        "model_type": "expected lines of the form 'key: value'",
    }.get(fault["type"], fault["msg"].removeprefix("Value error, "))
    return f"{place.lstrip('.')}: {message}" if place else str(message)


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to read, so `no` is Norwegian and 4:00:00 a time."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, form) for tag, form in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_document(self, node: yaml.Node) -> Any:
        if _expanded_size(node, {}) > MAX_SETTINGS_VALUES:
            raise yaml.MarkedYAMLError(problem="its aliases expand to over two million values")
        return super().construct_document(node)

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key '{key.value}' is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return node


def _expanded_size(node: Any, known: dict[int, int]) -> int:
    if isinstance(node, yaml.ScalarNode):
        return 1
    if id(node) not in known:
        inner = node if isinstance(node, tuple) else node.value
        known[id(node)] = 1 + sum(_expanded_size(child, known) for child in inner)
    return known[id(node)]


def read_yaml(path: Path) -> Any:
    """The content of a YAML file, with every scalar as text."""
    try:
        if path.stat().st_size > MAX_SETTINGS_BYTES:
            raise InputError(f"{path}: over 4 MiB, too large for settings. Name a YAML file.")
        return yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Name a YAML file.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{path}{line}: {error.problem}. Mend the YAML: indent with spaces, and quote values "
            "that start with * or hold a colon."
        ) from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{path}, byte {error.position}: not UTF-8. Save it as UTF-8.") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply for settings. Flatten it.") from None


def parse_count(value: Any) -> Any:
    """Read 50000, 50,000, 200M or 11.6B as a whole number."""
    if not isinstance(value, str):
        return value
    text = value.strip().upper().replace("_", "")
    if re.fullmatch(r"\d{1,3}(,\d{3})+", text):
        text = text.replace(",", "")
    match = re.fullmatch(r"(\d+(?:\.\d+)?(?:E\+?\d\d?)?) ?([KMBT]?)", text)
    if match and not re.fullmatch(r"\d+\.\d{3}", text):
        count = Decimal(match[1]) * 1000 ** " KMBT".index(match[2] or " ")
        if count == int(count):
            return int(count)
    raise ValueError(f"'{value}' is not a plain count. Write it as 50000, 200M or 11.6B.")


Count = Annotated[
    int, Field(gt=0, lt=2**62), BeforeValidator(parse_count, json_schema_input_type=int | str)
]


AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


def short_for(key: str, block: type[Settings]) -> BeforeValidator:
    """Lets a plain value stand for a block that has only this key."""
    return BeforeValidator(
        lambda value: {key: value} if isinstance(value, str) else value,
        json_schema_input_type=str | block,
    )
