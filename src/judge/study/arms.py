"""The arms' corpora: one pool, held-out set and tokenizer, and the same number of tokens."""

from contextlib import suppress
from pathlib import Path

from corpora.build.run import Built, build_corpus
from corpora.errors import CorporaError, InputError, QuotaError
from corpora.progress import Progress
from corpora.recipe.model import Recipe
from corpora.store.manifest import read_manifest

_UNREACHABLE_SIZE = 2**61


def build_arms(
    recipes: dict[str, Recipe], folder: Path, workers: int | None, progress: Progress
) -> dict[str, Built]:
    """With `size: max`, the scarcest arm sets the size of all."""

    def build(name: str, size: int | str) -> Built:
        recipe = recipes[name].model_copy(update={"size": size, "name": name})
        return build_corpus(
            recipe, folder / name, workers=workers, progress=progress, stages=folder / ".stages"
        )

    def supply(name: str) -> int:
        try:
            return build(name, _UNREACHABLE_SIZE).summary.tokens
        except QuotaError as shortfall:
            return shortfall.feasible

    def build_in_turn(order: list[str]) -> dict[str, Built]:
        built, size = {}, wanted
        for name in order:
            try:
                built[name] = build(name, size)
            except QuotaError as error:
                raise QuotaError(f"Arm '{name}': {error}") from None
            size = built[name].summary.tokens if size == "max" else size
        return built

    wanted, built = next(iter(recipes.values())).size, None
    if wanted == "max":
        # Finding each supply tokenises everything, so the last run's scarcest arm is tried first.
        with suppress(QuotaError, InputError):
            order = sorted(recipes, key=lambda n: read_manifest(folder / n).recipe["size"] != "max")
            built = build_in_turn(order) if build(order[0], "max").up_to_date else None
    built = built or build_in_turn(
        sorted(recipes, key=supply) if wanted == "max" else list(recipes)
    )
    _require_common_ground(built)
    return {name: built[name] for name in recipes}


def _require_common_ground(built: dict[str, Built]) -> None:
    common = [
        {
            name: record.sha256
            for name, record in corpus.manifest.files.items()
            if name.startswith("heldout") or name == "tokenizer.json"
        }
        for corpus in built.values()
    ]
    if any(files != common[0] for files in common):
        raise CorporaError(
            "The arms' held-out sets or tokenizers differ, so an input changed while they were "
            "built. Run the command again."
        )
