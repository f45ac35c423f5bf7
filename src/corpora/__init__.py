"""Build representative pretraining corpora, with a ledger row for every document.

import corpora
corpora.build_corpus("recipe.yaml", "out/corpus")
assert corpora.audit_corpus("out/corpus").passed
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from corpora.audit.run import audit_corpus as audit_corpus
    from corpora.build.run import build_corpus as build_corpus
    from corpora.errors import CorporaError as CorporaError
    from corpora.errors import InputError as InputError
    from corpora.errors import QuotaError as QuotaError
    from corpora.progress import Progress as Progress
    from corpora.recipe.model import Recipe as Recipe

# Names are imported on first use, so that `corpora --help` loads no heavy library.
_HOMES = {
    "audit_corpus": "audit.run",
    "build_corpus": "build.run",
    "CorporaError": "errors",
    "InputError": "errors",
    "QuotaError": "errors",
    "Progress": "progress",
    "Recipe": "recipe.model",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'corpora' has no attribute '{name}'")
    return getattr(import_module(f"corpora.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)
