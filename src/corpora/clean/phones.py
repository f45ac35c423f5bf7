"""Telling phone numbers from the dates, amounts, citations and codes that resemble them."""

import re
from collections.abc import Iterator

import phonenumbers
from stdnum.it import iva

SIGN = r"\+? ?\(?\+?[0-9](?:[ \xa0./()–-]{0,3}[0-9]){5,}"
_CUE = re.compile(
    r"(?i)(?:\b(?:t[eé]l|tlf|tfno|ph|fax|telefax|cell?|mob|handy|whatsapp|sms|centralino|call"
    r"|num(?:ero|\.)? verde)\b|\b(?:t[eé]l[eé](?:f|ph)on|phone|cellular|mobil|m[oó]vil|portable"
    r"|rufnummer|recapit|chiam[aie]|contatt[aio]|ll[aá]m[ae]|appele)\w*)(?P<gap>\D{0,30})$"
)
_CODE_BEFORE = re.compile(
    r"(?i)(?:[€$£]|\b(?:n[ro]?|artt?|prot|protocollo|cod|codice|c\.? ?f|fiscale|iva|p\.? ?i|isbn"
    r"|issn|ean|aic|a\.i\.c|cig|cup|rea|conto|c/c|c\.c\.p|ccp|id|matricola|ordine|fattura|pratica"
    r"|lotto|euro?|lire|chf|usd|pp|pagg?|doi|pmid))\W{0,3}$"
)
_UNIT_AFTER = re.compile(r"(?i),\d{1,2}\b|\s?(?:[€$£%]|(?:euro?|lire|chf|usd|km|kg|mq)\b)")
_OTHER_NUMBER = re.compile(
    r"(?:[0-3]?\d([./ -])[01]?\d\1(?:19|20)?\d\d|(?:19|20)\d\d([./-])[01]?\d\2[0-3]?\d)(?:\D.*)?"
    r"|\d{1,4} ?[/–-] ?(?:1[5-9]|20)\d\d(?:\D.*)?"
    r"|[0-2]?\d\.[0-5]\d ?[–/-] ?[0-2]?\d\.[0-5]\d.*"
)
_AMOUNT = re.compile(r"[1-9]\d{0,2}(?:[. \xa0]\d{3})+")
_GROUP = re.compile(r"\+? ?\(?\+?\d+\)?")
_NOT_DIGITS = re.compile(r"\D")


def find(text: str, start: int, end: int, country: str) -> Iterator[tuple[int, int]]:
    """The numbers in one run of digits and separators.

    After a word such as "tel." or an international prefix, any valid number counts. Elsewhere the
    run must be nothing but one full number that is not written as an amount or a code.
    """
    start += text[start] == " "
    if _OTHER_NUMBER.fullmatch(text, start, end):
        return
    cue = _CUE.search(text, max(start - 45, 0), start)
    after_code = _CODE_BEFORE.search(text, max(start - 14, 0), start) is not None
    if cue and after_code and not re.search(r"(?i)\bn[ro]?\W*$", cue["gap"]):
        cue = None
    international = "+" in text[start : start + 3]
    if (after_code and not (cue or international)) or _UNIT_AFTER.match(text, end):
        return
    close_cue = cue is not None and len(cue["gap"]) <= 6
    if _AMOUNT.fullmatch(text, start, end) and not close_cue and text[start] != "8":
        return
    if cue or international:
        yield from _announced(text, start, end, country, close_cue)
    elif _stands_alone(text, start, end):
        yield from _unannounced(text, start, end, country)


def _announced(
    text: str, start: int, end: int, country: str, close_cue: bool
) -> Iterator[tuple[int, int]]:
    groups = [match.span() for match in _GROUP.finditer(text, start, end)]
    first = 0
    while first < len(groups):
        begin = groups[first][0] + (text[groups[first][0]] == " ")
        stops = [stop for _, stop in groups[first : first + 8] if 6 <= stop - begin <= 26]
        numbers = [(stop, _parse(text[begin:stop], country)) for stop in reversed(stops)]
        valid = [stop for stop, n in numbers if n and phonenumbers.is_valid_number(n)]
        if close_cue and first == 0:
            valid += [stop for stop, n in numbers if n and phonenumbers.is_possible_number(n)]
        if not valid or _OTHER_NUMBER.fullmatch(text, begin, end):
            return
        # Lengths vary in some countries, so a clear gap marks the end better than validity does.
        stop = next((s for s in valid if s == end or not text[s + 1].isdigit()), valid[0])
        yield _balanced(text, begin, stop)
        first = next((index for index, group in enumerate(groups) if group[0] >= stop), len(groups))


def _unannounced(text: str, start: int, end: int, country: str) -> Iterator[tuple[int, int]]:
    written = text[start:end]
    digits = _NOT_DIGITS.sub("", written)
    if len(digits) >= 18:
        for part in re.finditer(r"(?:(?! [/–-] ).){9,}", written):
            if part[0] != written and (inner := part[0].lstrip(" /–-")):
                yield from _unannounced(
                    text, start + part.end() - len(inner), start + part.end(), country
                )
    elif len(digits) >= 9 and not re.search(r"\b[1-9]\b.*\b\d\b|\d\.\d{1,2} ", written):
        number = _parse(written, country)
        if not number or not phonenumbers.is_valid_number(number):
            return
        # It must be complete as dialled, with any trunk prefix that its country uses.
        dialled = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL)
        if not digits.endswith(_NOT_DIGITS.sub("", dialled)):
            return
        mobile = phonenumbers.number_type(number) == phonenumbers.PhoneNumberType.MOBILE
        if written != digits or mobile or (digits[0] == "0" and not iva.is_valid(digits)):
            yield _balanced(text, start, end)


def _stands_alone(text: str, start: int, end: int) -> bool:
    """Whether the run is not part of a longer code or of a web address."""
    before, after = text[max(start - 2, 0) : start], text[end : end + 2]
    return not re.search(r"[\w/=#]$|\w[-.]$|\d,$", before) and not re.match(r"\w|[-/]\w", after)


def _balanced(text: str, start: int, end: int) -> tuple[int, int]:
    """The span without a bracket that belongs to the sentence around it."""
    opened = text.count("(", start, end) - text.count(")", start, end)
    return start + (opened > 0 and text[start] == "("), end - (opened < 0 and text[end - 1] == ")")


def _parse(written: str, country: str) -> phonenumbers.PhoneNumber | None:
    try:
        return phonenumbers.parse("+" * ("+" in written) + _NOT_DIGITS.sub("", written), country)
    except phonenumbers.NumberParseException:
        return None
