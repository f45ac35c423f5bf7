"""The study file: every key that a user can write, with its default."""

import os
from typing import Annotated, Self

from pydantic import Field, model_validator

from corpora.errors import InputError
from corpora.recipe.model import Arm, Recipe
from corpora.resources import Slurm
from corpora.settings import Count, SettingsFile, read_yaml
from judge.raters.settings import Judge
from judge.writing.prompts import Generation
from train.run import Run

_Name = Annotated[str, Field(pattern=r"^\w[\w.-]{0,63}$")]


class Study(SettingsFile):
    """Corpora that differ in design or sources, and how their models are compared."""

    name: str = "study"
    """The report's title."""
    recipe: str
    """The recipe that all arms start from."""
    run: str
    """The run file of every model. Its `corpus` and `seed` are replaced."""
    seeds: list[Annotated[int, Field(ge=0, lt=2**63)]] = Field(
        [0, 1, 2], min_length=1, max_length=100
    )
    """One model is trained for each arm and seed."""
    arms: dict[_Name, Arm] = Field(min_length=2, max_length=20)
    """The verdict compares the first arm with each of the others."""
    references: list[str] = Field([], max_length=20)
    """Outside models, as folders or hub names; `NAME=` before one names it."""
    heldout_bytes: Count = 2_000_000
    """The most held-out text of each section to score."""
    benchmarks: list[str] = []
    """As `corpora eval` takes them."""
    benchmark_limit: Count | None = None
    """The most questions of each task."""
    decontaminate: bool = True
    """Whether documents that hold a question of `benchmarks` are kept out of every arm."""
    generation: Generation = Generation()
    """The writing tasks, and how texts are sampled."""
    judges: list[Judge] = []
    """Without any, texts are written but not rated."""
    rubrics: list[str] = []
    """`it`, `en`, or folders or files of rubrics; by the prompts' language if absent."""
    slurm: Slurm | None = None
    """Resources for `--slurm`; the run file's if absent."""

    @model_validator(mode="after")
    def _all_differ(self) -> Self:
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("seeds: one is given twice. Remove it.")
        if len({name.casefold() for name in self.arms}) < len(self.arms):
            raise ValueError("arms: two names differ only in letter case. Rename one.")
        return self

    def recipes(self) -> dict[str, Recipe]:
        """Each arm's recipe. Raises `InputError`."""
        path = self.resolve(self.recipe)
        if (recipe := Recipe.load(path)).heldout_share == 0:
            raise InputError(f"{path}: a study needs held-out text. Set `heldout` above 0.")
        # Files are named from the study's folder, and the recipe may lie in another.
        tasks = [
            os.path.relpath(file, path.parent) if (file := self.resolve(name)).exists() else name
            for name in (self.benchmarks if self.decontaminate else ())
        ]
        shared = read_yaml(path) | {"decontaminate": [*recipe.decontaminate, *tasks]}
        return {
            name: Recipe.parse(shared | {"arm": arm}, path.parent, f"{self.origin}: arms.{name}")
            for name, arm in self.arms.items()
        }

    def load_run(self) -> Run:
        """The run file, which need not name a corpus. Raises `InputError`."""
        path = self.resolve(self.run)
        data = read_yaml(path)
        data = data | {"corpus": "."} if isinstance(data, dict) else data
        return Run.parse(data, path.parent, str(path))
