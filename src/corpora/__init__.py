"""Build representative pretraining corpora, with a ledger row for every document.

import corpora
corpora.build_corpus("recipe.yaml", "out/corpus")
assert corpora.audit_corpus("out/corpus").passed
"""

from typing import TYPE_CHECKING

from corpora.lazy import lazy_names

if TYPE_CHECKING:
    from corpora.audit.foreign import audit_dataset as audit_dataset
    from corpora.audit.run import audit_corpus as audit_corpus
    from corpora.build.classifier import evaluate_sections as evaluate_sections
    from corpora.build.classifier import sample_pages as sample_pages
    from corpora.build.classifier import train_sections as train_sections
    from corpora.build.run import build_corpus as build_corpus
    from corpora.build.upkeep import build_status as build_status
    from corpora.build.upkeep import clear_working_files as clear_working_files
    from corpora.draft.run import init_recipe as init_recipe
    from corpora.errors import CorporaError as CorporaError
    from corpora.errors import InputError as InputError
    from corpora.errors import QuotaError as QuotaError
    from corpora.plan.run import plan_corpus as plan_corpus
    from corpora.progress import Progress as Progress
    from corpora.provenance.diff import diff_corpora as diff_corpora
    from corpora.provenance.explain import explain_document as explain_document
    from corpora.provenance.export import export_corpus as export_corpus
    from corpora.provenance.withdraw import withdraw as withdraw
    from corpora.recipe.model import Recipe as Recipe

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "audit.run": ["audit_corpus"],
        "build.run": ["build_corpus"],
        "build.classifier": ["evaluate_sections", "sample_pages", "train_sections"],
        "build.upkeep": ["build_status", "clear_working_files"],
        "draft.run": ["init_recipe"],
        "errors": ["CorporaError", "InputError", "QuotaError"],
        "audit.foreign": ["audit_dataset"],
        "plan.run": ["plan_corpus"],
        "provenance.diff": ["diff_corpora"],
        "provenance.explain": ["explain_document"],
        "provenance.export": ["export_corpus"],
        "provenance.withdraw": ["withdraw"],
        "progress": ["Progress"],
        "recipe.model": ["Recipe"],
    },
)
