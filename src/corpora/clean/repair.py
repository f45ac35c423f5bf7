"""Repair: mojibake, line ends, control characters and Unicode normal form."""

import re
import unicodedata

import ftfy
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import regex

from corpora.batch import Batch, BatchStep
from corpora.clean.stretches import Stretches
from corpora.columns import TEXT

# What a UTF-8 continuation byte looks like once it has been read as Latin-1 or Windows-1252.
_TAIL = r"[\x80-\xbfŒœŠšŸŽžƒˆ˜–—‘’‚“”„†‡•…‰‹›€™]"
_MOJIBAKE = rf"[Â-ß]{_TAIL}|[à-ô]{_TAIL}{_TAIL}|[ÂÃ] |â€|[\x80-\x9f]|[√¬][†®©¨≤π∞´ª]|‚Ä"
_CONTROL = r"[\x00-\x08\x0e-\x1f\x7f-\x9f\ufeff\ufffe\uffff]"
# Text made only of these characters is already in NFC and has no control character.
_UNUSUAL = r"[^\t\n -~\xa0-\u02ff\u2002-\u2027\u202a-\u20cf]"
_FIND_MOJIBAKE = re.compile(_MOJIBAKE)
_FIND_CONTROL = re.compile(_CONTROL)
# Ordering a run of marks takes quadratic time, so Unicode's stream-safe form breaks it at 30.
_MANY_MARKS = regex.compile(r"\p{M}{30}(?=\p{M})")


class Repair(BatchStep):
    """Mends text, and records as `debris` the share of it that was not text at all."""

    name = "repair"

    def apply(self, batch: Batch) -> None:
        stretches = Stretches.of(batch.texts)
        odd = pl.Series(stretches.odd_characters)
        garbled = odd.str.contains(_MOJIBAKE).to_numpy()
        suspect = garbled | odd.str.contains(_UNUSUAL).to_numpy()
        debris = np.zeros(len(batch.texts))
        if suspect.any():
            texts = stretches.texts.filter(suspect).to_pylist()
            mended, junk = zip(*map(_mend, texts, garbled[suspect].tolist()), strict=True)
            owners = np.searchsorted(stretches.firsts, np.flatnonzero(suspect), "right") - 1
            np.add.at(debris, owners, junk)
            debris[debris > 0] /= pc.utf8_length(batch.texts.filter(debris > 0)).to_numpy()
            if list(mended) != texts:
                whole = pc.replace_with_mask(stretches.texts, suspect, pa.array(mended, TEXT))
                repaired = stretches.joined(whole)
                batch.counts["repaired"] += pc.sum(pc.not_equal(repaired, batch.texts)).as_py()
                batch.put(text=repaired)
        batch.put(debris=pa.array(debris))
        batch.drop(~pl.Series(batch.texts).str.contains(r"\S").to_numpy(), "empty")


def _mend(text: str, garbled: bool) -> tuple[str, int]:
    """Also returns how many of its characters were debris."""
    if garbled:
        # ftfy is slow, so it sees only the lines that need it.
        lines = text.split("\n")
        text = "\n".join(ftfy.fix_encoding(x) if _FIND_MOJIBAKE.search(x) else x for x in lines)
    for line_end in ("\r\n", "\r", "\v", "\f", "\x85", "\u2028", "\u2029"):
        text = text.replace(line_end, "\n")
    text, controls = _FIND_CONTROL.subn("", text.removeprefix("\ufeff"))
    if not unicodedata.is_normalized("NFC", text):
        text = unicodedata.normalize("NFC", _MANY_MARKS.sub("\\g<0>\u034f", text))
    return text, controls + text.count("\ufffd")
