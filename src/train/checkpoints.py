"""Checkpoints: each appears whole or not at all, and knows the settings that made it."""

import os
import shutil
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from corpora.errors import InputError
from train.plan import Plan

RECORD = "training.json"
_ADJUSTABLE = ("steps", "schedule.", "optimizer.")


class Record(BaseModel):
    """What a checkpoint or an exported model came from."""

    format_version: Literal[1] = 1
    step: int
    settings: dict[str, Any]
    """All that decides the result, under the run file's names."""
    files: dict[str, int]
    """The size of each file."""


def decisive_settings(plan: Plan) -> dict[str, Any]:
    run = plan.run.model_dump(mode="json")
    settings = {
        "corpus": plan.corpus_fingerprint,
        "engine": plan.layout.engine,
        "steps": plan.steps,
    }
    settings |= {k: run[k] for k in ("sequence_length", "batch_size", "seed", "document_masks")}
    for block in ("model", "optimizer", "schedule"):
        settings |= {f"{block}.{key}": value for key, value in run[block].items()}
    if plan.layout.engine == "nanotron":
        settings |= {f"parallel.{axis}": getattr(plan.layout, axis) for axis in ("dp", "tp", "pp")}
        settings["precision"] = plan.precision
    return settings


def staged(folder: Path) -> Path:
    """Where a folder is filled before it gets its name."""
    return folder.with_name(f".{folder.name}.partial")


def publish(folder: Path, plan: Plan, step: int) -> None:
    """Record the staged files, force them to disk, and give the folder its name."""
    partial = staged(folder)
    sizes = {path.name: path.stat().st_size for path in sorted(partial.iterdir())}
    record = Record(step=step, settings=decisive_settings(plan), files=sizes)
    (partial / RECORD).write_text(record.model_dump_json(indent=1))
    for path in (*partial.iterdir(), partial):
        descriptor = os.open(path, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)
    partial.rename(folder)


def discard(folder: Path) -> None:
    """It loses its name first, so that a kill leaves no half of a checkpoint."""
    shutil.rmtree(folder.rename(staged(folder)))


def read_record(folder: Path) -> Record:
    """The record of a folder whose files are all there. Raises `InputError`."""
    remedy = f"Restore it, or delete {folder} to go on from the last whole checkpoint."
    try:
        record = Record.model_validate_json((folder / RECORD).read_bytes())
    except (OSError, ValidationError):
        raise InputError(
            f"{folder / RECORD} is missing, damaged, or from a newer release. {remedy}"
        ) from None
    for name, size in record.files.items():
        path = folder / name
        editable = path.suffix in (".md", ".json")
        if not editable and (not path.is_file() or path.stat().st_size != size):
            raise InputError(f"{path} is missing or cut short. {remedy}")
    return record


def changed_settings(record: Record, plan: Plan) -> dict[str, str]:
    """A sentence for each setting that differs from the record's."""
    now = decisive_settings(plan)
    return {
        key: f"{key} was {before} and is now {now[key]}"
        for key, before in record.settings.items()
        if now.get(key, before) != before
    }


def check_continuation(folder: Path, record: Record, plan: Plan, allow_changes: bool) -> None:
    """Raises `InputError` unless the plan goes on with the run that the record is from."""
    changes = changed_settings(record, plan)
    fixed = [k for k in changes if not k.startswith(_ADJUSTABLE) or k == "optimizer.name"]
    remedy = "Restore the old values, or give --out a new folder."
    if "corpus" in fixed:
        changes = {"corpus": f"the corpus or its tokenizer has changed: {plan.corpus}"}
        remedy = (
            "Build the corpus as it was, or give --out a new folder. If text was withdrawn from "
            "it, only a new run is free of that text."
        )
    elif any(key.startswith("parallel.") for key in fixed):
        remedy += " nanotron cannot change its layout on resume; the torch engine can."
    elif not fixed and plan.steps < record.step:
        remedy = f"Ask for {record.step} steps or more, or give --out a new folder."
    elif not fixed:
        if allow_changes or not changes:
            return
        remedy += " To go on from the last checkpoint with the new ones, add --allow-changes."
    lines = "".join(f"\n  {change}" for change in changes.values())
    raise InputError(f"{folder} holds {record.step} steps of a different run:{lines}\n{remedy}")
