"""The corpora and training runs that lie under some folders."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from corpora.errors import InputError
from corpora.store.corpus import Corpus
from corpora.store.manifest import MANIFEST

MAX_DEPTH = 6


@dataclass(frozen=True)
class TrainedRun:
    path: Path
    fingerprint: str
    """That of its corpus."""
    certain: bool = True
    """False if that corpus was not found, or has been built again since."""


def find_nearby(roots: Sequence[Path]) -> tuple[list[Corpus], list[TrainedRun]]:
    corpora, runs, seen = [], [], set()
    for root in roots:
        for name, folders, files in os.walk(root):
            folder, is_leaf = Path(name), False
            with suppress(InputError, OSError, ValueError, KeyError, TypeError):
                if folder not in seen and MANIFEST in files:
                    corpora.append(Corpus(folder))
                    is_leaf = True
                elif folder not in seen and ".corpora-run" in files:
                    plan = json.loads((folder / "plan.json").read_bytes())
                    runs.append(TrainedRun(folder, plan["corpus_fingerprint"]))
                    is_leaf = True
            seen.add(folder)
            is_leaf = (
                is_leaf or "pyvenv.cfg" in files or len(folder.parts) - len(root.parts) >= MAX_DEPTH
            )
            folders[:] = [] if is_leaf else sorted(f for f in folders if f[0] != ".")
    return corpora, runs
