"""Each kind of personal data: a sign that is quick to search for, and a check of what it finds."""

import ipaddress
import re
from collections.abc import Callable
from typing import NamedTuple

from stdnum import iban
from stdnum.it import codicefiscale

from corpora.clean import phones
from corpora.clean.phones import Spans
from corpora.recipe.model import PersonalData


class Detector(NamedTuple):
    placeholder: str
    sign: str
    """A pattern for polars, with no look-around."""
    find: Callable[[str, int, int, str], Spans]
    """Given the text, where the sign matched and the country, the spans to replace."""


_AT = "@|%40|&#64;"
_NEXT_SENTENCE = re.compile(r"(?<=\.[a-z]{2})[a-z]*(\.[A-Z][a-z]{3,})\Z")


def _email(text: str, start: int, end: int, country: str) -> Spans:
    address = text[start:end].lstrip(".-+")
    # A file such as logo@2x.png has the same shape.
    if not re.match(_AT, address) and not address.lower().endswith(
        (".png", ".jpg", ".gif", ".svg")
    ):
        glued = _NEXT_SENTENCE.search(re.split(_AT, address)[-1])
        yield end - len(address), end - (len(glued[1]) if glued else 0)


_IBAN = re.compile(r"(?<![^\W_])[A-Za-z]{2} ?\d\d(?:[ \xa0-]?[A-Za-z0-9]){11,30}")
_IBAN_OPENING = re.compile(r"[A-Za-z]{2} ?\d\d")


def _iban(text: str, start: int, end: int, country: str) -> Spans:
    # After "Via Roma 12", the sign has taken in the true opening.
    for opening in _IBAN_OPENING.finditer(text, start, end):
        yield from _iban_at(text, opening.start())


def _iban_at(text: str, start: int) -> Spans:
    glued_to_label = text[max(start - 4, 0) : start].upper() == "IBAN"
    match = _IBAN.match(text[start : start + 80]) if glued_to_label else _IBAN.match(text, start)
    if match and sum(map(str.isdigit, match[0])) >= 10:
        # The words that follow may have been taken in, so each possible end is tried.
        for word in re.finditer(r"[A-Za-z0-9]+", match[0]):
            if word.end() >= 15 and iban.is_valid(match[0][: word.end()], check_country=False):
                yield start, start + word.end()
                return


def _codice_fiscale(text: str, start: int, end: int, country: str) -> Spans:
    before = text[max(start - 30, 0) : start]
    if not before[-1:].isalnum() and not text[end : end + 1].isalnum():
        # One that is announced is personal even with a typing error in it.
        announced = re.search(r"(?i)(?:\bc\.? ?f|\bfisc(?:ale)?)\b\D{0,12}$", before)
        if announced or codicefiscale.is_valid(text[start:end]):
            yield start, end


_IP_CUE = re.compile(
    r"(?i)\b(?:ip(?:v4)?|host|server|dns|gateway|router|ping|proxy)\b.{0,25}\Z|//\Z"
)
_NUMBERING_BEFORE = re.compile(
    r"(?i)(?:[€$£§]|\b(?:artt?|articolo|comma|punt[oi]|par|paragrafo|cap|capitolo|sez|sezione|voce"
    r"|clausola|allegato|tabella|section|clause|v|ver|version[e]?|n|euro|lire|l"
    r"|article|chapter|paragraph|table|figure|rule))\W{0,2}$"
)
_CURRENCY_AFTER = re.compile(r"(?i),\d\d\b|\s?(?:[€$£]|(?:di )?(?:euro|lire|dollar)\w*)")
_HIGHEST_CLAUSE = 40


def _ip(text: str, start: int, end: int, country: str) -> Spans:
    written, before = text[start:end], text[max(start - 40, 0) : start]
    try:
        address = ipaddress.ip_address(written)
    except ValueError:
        return
    if re.search(r"(?:\w|\d\.)\Z", before) or text[end : end + 1].isalnum():
        return
    if address.is_loopback or address.is_unspecified or written.startswith("255."):
        return
    if address.version == 4:
        if _NUMBERING_BEFORE.search(before) or _CURRENCY_AFTER.match(text, end):
            return
        octets = address.packed
        like_a_clause = max(octets) <= _HIGHEST_CLAUSE and not (octets[0] == 10 and 0 in octets)
        if like_a_clause and not _IP_CUE.search(before):
            return
    yield start, end


# Where two kinds overlap, the earlier one here wins.
DETECTORS: dict[PersonalData, Detector] = {
    "email": Detector(
        "[EMAIL]",
        rf"[\p{{Latin}}0-9._%+-]+(?:{_AT})(?:[\p{{Latin}}0-9-]+\.)+[A-Za-z]{{2,}}",
        _email,
    ),
    "iban": Detector(
        "[IBAN]",
        r"[A-Za-z]{2} ?[0-9]{2}[ \xa0-]?(?:[A-Za-z]{1,4}[ \xa0-]?[0-9]{2}|[0-9]{2}[ \xa0-]?[0-9])",
        _iban,
    ),
    "codice_fiscale": Detector(
        "[CODICE_FISCALE]",
        r"(?i-u)[a-z]{3} ?[a-z]{3} ?[0-9][0-9l-v][a-t][0-9l-v]{2} ?[a-z][0-9l-v]{3} ?[a-z]",
        _codice_fiscale,
    ),
    "ip": Detector(
        "[IP]",
        r"[0-9]+(?:\.[0-9]+){3,}|[0-9a-fA-F]{4}:(?:[0-9a-fA-F]{0,4}:){1,6}[0-9a-fA-F]{1,4}",
        _ip,
    ),
    "phone": Detector("[PHONE]", phones.SIGN, phones.find),
}
