"""A user's own steps: a fastText quality model, or any datatrove block."""

import importlib.util
import inspect
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pyarrow as pa
import yaml
from datatrove.data import Document
from datatrove.pipeline.base import PipelineStep

from corpora.batch import Batch, BatchStep
from corpora.clean.identifiers import FastText, identifier, model_file
from corpora.columns import RESERVED, TEXT, WORKING
from corpora.disk import checksum
from corpora.errors import CorporaError, InputError, suggestion
from corpora.read.fields import as_column, stored_name
from corpora.recipe.source import Step

_STOCK = ("datatrove.pipeline.filters", "datatrove.pipeline.formatters")


def own_step(step: Step, folder: Path) -> "QualityModel | Block":
    """Raises `InputError` if the step cannot be loaded."""
    return QualityModel(step, folder) if step.fasttext else Block(step, folder)


class QualityModel(BatchStep):
    """Adds the field `LABEL_score`, and rejects documents below `min_score`."""

    name = "quality model"

    def __init__(self, step: Step, folder: Path) -> None:
        super().__init__()
        self._path = model_file(str(step.fasttext), folder, "steps.fasttext")
        self._label, self._least = str(step.label).removeprefix("__label__"), step.min_score
        self.key = checksum(self._path)
        if self._label not in (labels := self._model().labels):
            hint = suggestion(self._label, labels)
            raise InputError(f"{self._path}: the model has no label '{self._label}'. {hint}")

    def _model(self) -> FastText:
        model = identifier(self._path, self.key)
        assert isinstance(model, FastText)
        return model

    def apply(self, batch: Batch) -> None:
        model = self._model()
        scores = model.probabilities(batch.texts)[:, model.labels.index(self._label)].round(4)
        batch.put(**{stored_name(f"{self._label}_score"): pa.array(scores)})
        low = scores < self._least
        details = (f"{self._label} {score:.2f} < {self._least:g}" for score in scores[low])
        batch.drop(low, "quality_model", details)


class Block(BatchStep):
    """Runs a block on each batch. What it does not hand back is rejected under its name."""

    name = "datatrove block"

    def __init__(self, step: Step, folder: Path) -> None:
        super().__init__()
        self._name, self._folder = str(step.block), folder
        self._options = yaml.safe_dump(_typed(step.options))
        self.key = checksum(_class(self._name, folder)[1])
        self._block()

    def _block(self) -> Any:
        return _made(self._name, self._folder, self._options, self.key)

    def apply(self, batch: Batch) -> None:
        block, rows = self._block(), batch.documents
        fields = rows.drop_columns([name for name in WORKING if name in rows.schema.names])
        given = [Document(r.pop("text"), r.pop("id"), metadata=r) for r in fields.to_pylist()]
        reasons: dict[str, str] = {}
        try:
            returned = list(_outcome(block, given, reasons))
        except Exception as error:  # It is the user's code.
            raise CorporaError(
                f"The block {self._name} failed on a document of {rows['source_file'][0]} or a "
                f"file near it ({type(error).__name__}: {str(error)[:200]}). Mend or remove it."
            ) from None
        ids, kept = rows["id"].to_pylist(), {document.id: document for document in returned}
        if len(kept) < len(returned) or not kept.keys() <= set(ids):
            raise InputError(
                f"The block {self._name} makes new documents, which the ledger cannot account "
                "for. Run it beforehand, and name its output as a source."
            )
        gone = np.array([name not in kept for name in ids], bool)
        batch.drop(gone, type(block).__name__, (reasons.get(n) for n in ids if n not in kept))
        documents = [kept[name] for name in ids if name in kept]
        added = {name for d in documents for name in d.metadata} - {*rows.schema.names, *RESERVED}
        batch.put(
            text=pa.array([document.text for document in documents], TEXT),
            **{
                name: as_column([d.metadata.get(name) for d in documents]) for name in sorted(added)
            },
        )
        batch.drop(np.array([not document.text.strip() for document in documents], bool), "empty")


def _outcome(block: Any, documents: list[Document], reasons: dict[str, str]) -> Iterator[Document]:
    if not hasattr(block, "filter_batch"):
        yield from block(iter(documents), 0, 1)
        return
    for document, verdict in zip(documents, block.filter_batch(documents), strict=True):
        keep, reason = verdict if isinstance(verdict, tuple) else (verdict, None)
        if keep:
            yield document
        elif reason:
            reasons[document.id] = str(reason)[:100]


def _typed(value: Any) -> Any:
    """Recipes are read with every scalar as text, and a block has no schema to type them by."""
    if isinstance(value, dict):
        return {key: _typed(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_typed, value))
    if str(value).lower() in ("true", "false"):
        return str(value).lower() == "true"
    for number in (int, float) if isinstance(value, str) and value[-1:].isdigit() else ():
        try:
            return number(value)
        except ValueError:
            continue
    return value


def _class(name: str, folder: Path) -> tuple[Any, Path]:
    """The block's class, and the file that defines it."""
    place, _, attribute = name.rpartition(":")
    try:
        if place.endswith(".py"):
            found = getattr(_module(folder / place, checksum(folder / place)), attribute)
        elif place or "." in name:
            found = resolve_name(name)
        else:
            stock = {n: c for module in _STOCK for n, c in vars(resolve_name(module)).items()}
            if not (found := stock.get(name)):
                raise LookupError(suggestion(name, filter(lambda n: n[0].isupper(), stock)))
        if not issubclass(found, PipelineStep):
            raise TypeError("not a PipelineStep")
    except Exception as error:
        raise InputError(
            f"steps: the block {name} cannot be loaded ({error}). Write the name of a stock filter "
            "or formatter, MODULE:CLASS or FILE.py:CLASS."
        ) from None
    return found, Path(inspect.getfile(found))


@cache
def _module(path: Path, version: str) -> Any:
    spec = importlib.util.spec_from_file_location(f"corpora_step_{version}", path)
    assert spec
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


@cache
def _made(name: str, folder: Path, options: str, version: str) -> Any:
    kind = _class(name, folder)[0]
    try:
        return kind(**yaml.safe_load(options))
    except Exception as error:
        raise InputError(f"steps: {name} cannot be set up ({error}). Check `options`.") from None
