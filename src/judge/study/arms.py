"""The arms' corpora: one pool, held-out set and tokenizer, and the same number of tokens."""

from pathlib import Path

from corpora.build.run import Built, build_corpus
from corpora.errors import CorporaError, QuotaError
from corpora.progress import Progress
from corpora.recipe.model import Recipe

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

    size = next(iter(recipes.values())).size
    order = sorted(recipes, key=supply) if size == "max" else list(recipes)
    built = {}
    for name in order:
        try:
            built[name] = build(name, size)
        except QuotaError as error:
            raise QuotaError(f"Arm '{name}': {error}") from None
        size = built[name].summary.tokens if size == "max" else size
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
