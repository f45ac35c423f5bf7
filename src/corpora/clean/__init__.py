"""The steps that repair, judge and mask text. They work in any datatrove pipeline."""

from typing import TYPE_CHECKING

from corpora.lazy import lazy_names

if TYPE_CHECKING:
    from corpora.batch import ToBatches as ToBatches
    from corpora.batch import ToDocuments as ToDocuments
    from corpora.clean.language import LanguageFilter as LanguageFilter
    from corpora.clean.mask import Mask as Mask
    from corpora.clean.quality import QualityFilter as QualityFilter
    from corpora.clean.repair import Repair as Repair

__all__ = ["LanguageFilter", "Mask", "QualityFilter", "Repair", "ToBatches", "ToDocuments"]
__getattr__, __dir__ = lazy_names(
    "corpora",
    {
        "batch": ["ToBatches", "ToDocuments"],
        "clean.language": ["LanguageFilter"],
        "clean.mask": ["Mask"],
        "clean.quality": ["QualityFilter"],
        "clean.repair": ["Repair"],
    },
)
