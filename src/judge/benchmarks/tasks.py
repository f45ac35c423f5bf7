"""From the names that a user gives to lm-eval's tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from corpora.disk import checksum
from corpora.engine.fingerprint import fingerprint
from corpora.errors import CorporaError, InputError, suggestion
from corpora.tables import WRITTEN_ENDINGS
from judge.benchmarks import ita_bench
from judge.benchmarks.questions import read_questions, task_config


@dataclass(frozen=True)
class Benchmark:
    name: str
    spec: Any
    """What lm-eval's task manager loads, or a function that makes it."""
    manager: Any
    fingerprint: str

    def load(self) -> Any:
        """lm-eval's tasks and groups, with their data."""
        try:
            return self.manager.load([self.spec() if callable(self.spec) else self.spec])
        except CorporaError:
            raise
        except Exception as error:  # A task's own code and data can fail in any way.
            remedy = "Check its definition, and that its data can be fetched."
            raise self.failure(error, remedy) from None

    def failure(self, error: Exception, remedy: str) -> CorporaError:
        cause = f"{type(error).__name__}: {str(error).strip()[:300]}"
        return CorporaError(f"lm-eval failed on the task {self.name} ({cause}). {remedy}")


@cache
def _manager(shipped: bool) -> Any:
    """Indexing lm-eval's own tasks takes ten seconds, so it is done only if one is named."""
    from lm_eval.tasks import TaskManager

    return TaskManager(include_defaults=shipped)


def find_benchmarks(names: Sequence[str], language: str, folder: Path) -> list[Benchmark]:
    """Each name is a suite or task of ITA-Bench, a file, a folder of tasks, or lm-eval's."""
    found: dict[str, Benchmark] = {}
    for given in names:
        for name in ita_bench.SUITES.get(given.lower(), [given]):
            for benchmark in _find(name, language, folder / name):
                if found.setdefault(benchmark.name, benchmark).fingerprint != benchmark.fingerprint:
                    raise InputError(f"Two benchmarks are named '{benchmark.name}'. Rename one.")
    return list(found.values())


def _find(name: str, language: str, path: Path) -> list[Benchmark]:
    if name in ita_bench.NAMES:
        version = checksum(Path(ita_bench.__file__))
        return [
            Benchmark(
                name, partial(ita_bench.ita_task, name), _manager(False), fingerprint(name, version)
            )
        ]
    if path.is_dir() or path.suffix.lower() in (".yaml", ".yml"):
        return _users_tasks(path)
    if path.exists() or path.suffix.lower() in WRITTEN_ENDINGS:
        questions = read_questions(path, language)
        config = task_config(path.stem, partial(list, questions))
        return [Benchmark(path.stem, config, _manager(False), fingerprint(questions))]
    if name not in (known := _manager(True).all_tasks):
        hint = suggestion(name, [*ita_bench.SUITES, *ita_bench.NAMES, *known])
        raise InputError(f"'{name}' is no file, and no task of ITA-Bench or lm-eval. {hint}")
    return [Benchmark(name, name, _manager(True), fingerprint(name))]


def _users_tasks(path: Path) -> list[Benchmark]:
    """Every task of a folder, or the task or group of one file in it."""
    from lm_eval.tasks import TaskManager

    home = path if path.is_dir() else path.parent
    manager = TaskManager(include_path=home, include_defaults=False)
    names = manager.all_subtasks
    if not path.is_dir():
        entries = manager.task_index.items()
        names = [n for n, e in entries if e.yaml_path and e.yaml_path.resolve() == path.resolve()]
    if not names:
        raise InputError(
            f"{path}: no lm-eval task is defined there. Name a task's YAML, or its folder."
        )
    endings = (".yaml", ".yml", ".py", ".json", *WRITTEN_ENDINGS)
    files = sorted(f for f in home.rglob("*") if f.is_file() and f.suffix in ("", *endings))
    content = fingerprint([checksum(file) for file in files])
    return [Benchmark(name, name, manager, fingerprint(name, content)) for name in names]
