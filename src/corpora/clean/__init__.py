"""The steps that repair, judge and mask text. They work in any datatrove pipeline."""

from corpora.batch import ToBatches, ToDocuments
from corpora.clean.language import LanguageFilter
from corpora.clean.mask import Mask
from corpora.clean.quality import QualityFilter
from corpora.clean.repair import Repair

__all__ = ["LanguageFilter", "Mask", "QualityFilter", "Repair", "ToBatches", "ToDocuments"]
