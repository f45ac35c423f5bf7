"""Telling phone numbers from the dates, amounts, citations and codes that resemble them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import phonenumbers
from stdnum.it import iva

SIGN = r"(?:\+ ?)?\(?\+?[0-9](?:[ \xa0./()–-]{0,3}[0-9]){5,}"
_CUE = re.compile(
    r"(?i)\b(?:t[eé]l|tlf|tfno|ph|fax|telefax|cell?|mob|handy|whatsapp|sms|centralino|call|phone"
    r"|num(?:ero|\.)? verde|t[eé]l[eé](?:f|ph)(?:on[^\W\d]*)?|cellular[ei]|mobile?|m[oó]vil"
    r"|portable|rufnummer|recapit[oi]|chiama(?:re|ndo|ci|mi|te)?|contatt(?:[aio]|are)|llam[ae]r?)"
    r"(?![^\W\d])(?P<gap>\D{0,30})$"
)
_CODE_BEFORE = re.compile(
    r"(?i)(?:[€$£]|\b(?:artt?|prot|(?<!ufficio )protocollo|ref|rif"
    r"|cod|codice|c\.? ?f|fiscale|iva|p\.? ?i|isbn|issn|ean"
    r"|aic|a\.i\.c|cig|cup|rea|conto|c/c|c\.c\.p|ccp|id|matricola|ordine|fattura|pratica|lotto"
    r"|euro?|lire|chf|usd|pp|pagg?|doi|pmid|legge|decreto|sentenza|delibera"
    r"|invoice|patent|serial))"
    r"\W{0,3}(?:n[ro]?\W{0,3})?$"
)
_UNIT_AFTER = re.compile(r"(?i),\d{1,2}\b|\s?(?:[€$£%]|(?:euro?|lire|chf|usd|km|kg|mq)\b)")
_DATE_CITATION_OR_HOURS = re.compile(
    r"(?:[0-3]?\d([./ -])[01]?\d\1(?:19|20)?\d\d|(?:19|20)\d\d([./-])[01]?\d\2[0-3]?\d"
    r"|[01]?\d/[0-3]?\d/(?:19|20)\d\d)"
    r"(?: ?[–-] ?\d\d?[./]\d\d?[./]\d+| \d\d?)?"
    r"|\d{1,7} ?[/–-] ?(?:1[5-9]|20)\d\d(?:\D.*)?"
    r"|[0-2]?\d\.[0-5]\d ?[–/-] ?[0-2]?\d\.[0-5]\d.*"
)
_AMOUNT = re.compile(r"[1-9]\d{0,2}(?:[. \xa0]\d{3})+")
_GROUP = re.compile(r"(?:\+ ?)?\(?\+?\d+\)?")
_PREFIX_AND_NUMBER = re.compile(r"(?<![\d.])(?:\d{2,4}[ ./-]{1,3}\d{6,8}|\d{9,11})(?!\d)")
_AREA_AND_NUMBER = re.compile(r"(?:\+ ?\d{1,3} )?\d{2,5}[ /-]{1,3}\d{6,8}(?!\d)")
_AREA_AND_PAIRS = re.compile(r"\d+ ?[/-] ?\d+([. ])\d+(?:\1\d+)+")
_PRICE = re.compile(r"[ –-]{1,3}[\d.]{1,9}\Z")
_GLUED_BEFORE = re.compile(r"(?:[\w/=#]|\w[-.]|=[\"']|(?<!\d{3})\d,)\Z")
_GLUED_AFTER = re.compile(r"\w|[-/]\w")
_SEPARATORS = re.compile(r"\D+")
_FEWEST_DIGITS, _LONGEST = 9, 64
# A site gives the same few numbers on every page.
_REMEMBERED = 1 << 14

Spans = Iterator[tuple[int, int]]


def find(text: str, start: int, end: int, country: str) -> Spans:
    """The numbers in one run of digits and separators.

    After a word such as "tel." or an international prefix, any valid number counts. Elsewhere a
    number must be complete, grouped as phone numbers are, and not part of an amount or a code.
    """
    if _DATE_CITATION_OR_HOURS.fullmatch(text, start, end):
        return
    international = "+" in text[start : start + 2]
    cue = _CUE.search(text, max(start - 45, 0), start)
    if not cue and not international and end - start < _FEWEST_DIGITS:
        return
    close_cue = cue is not None and len(cue["gap"]) <= 6
    coded = not international and _CODE_BEFORE.search(text, max(start - 30, 0), start)
    if coded and not (cue and _AREA_AND_NUMBER.match(text, start)):
        return
    if _UNIT_AFTER.match(text, end):
        end = _end_before_quantity(text, start, end, country, international or close_cue)
    dialable = text.startswith("800", start) or (close_cue and text[start : start + 3].isdigit())
    if _AMOUNT.fullmatch(text, start, end) and not dialable:
        return
    alone = _stands_alone(text, start, end)
    if (international or close_cue or (cue and alone)) and (
        spans := list(_announced(text, start, end, country, close_cue))
    ):
        yield from spans
    elif alone and end - start <= _LONGEST and _is_complete(text[start:end], country):
        yield _balanced(text, start, end)
    else:
        for part in _PREFIX_AND_NUMBER.finditer(text, start, end):
            inside_run = part.start() > start and text[part.start() - 1] in " -"
            if (alone or inside_run) and _is_complete(part[0], country):
                yield part.span()


def _end_before_quantity(text: str, start: int, end: int, country: str, announced: bool) -> int:
    """A price often follows a number in one run. Returns `start` if all of it is the price."""
    whole = _AREA_AND_NUMBER.match(text, start, end)
    if whole and (announced or _is_complete(whole[0], country)):
        return whole.end()
    price = _PRICE.search(text, start, end)
    if announced and price and not _AMOUNT.fullmatch(text[start:end].lstrip("+ ")):
        return price.start()
    return start


def _announced(text: str, start: int, end: int, country: str, close_cue: bool) -> Spans:
    groups = [match.span() for match in _GROUP.finditer(text, start, end)]
    done = start
    for index, (begin, group_end) in enumerate(groups):
        if begin < done:
            continue
        stops = [stop for _, stop in groups[index : index + 8] if 6 <= stop - begin <= 26]
        numbers = [(stop, _parse(text[begin:stop], country)) for stop in reversed(stops)]
        fitting = [stop for stop, number in numbers if number.is_valid]
        if close_cue and index == 0 and not fitting:
            fitting = [
                stop
                for stop, number in numbers
                if number.is_possible
                or 10 <= sum(map(str.isdigit, text[begin:stop])) <= 11  # From another country.
            ]
        if index and not fitting and 6 <= group_end - begin <= 8:
            fitting = [group_end]  # A second line with the same area code.
        if not fitting or _DATE_CITATION_OR_HOURS.fullmatch(text, begin, end):
            return
        # Lengths vary in some countries, so a clear gap marks the end better than validity does.
        usual = _AREA_AND_NUMBER.match(text, begin, end)
        if usual and usual.end() in fitting and text.startswith(" ", usual.end()):
            fitting = [usual.end()]
        done = next((s for s in fitting if s == end or not text[s + 1].isdigit()), fitting[0])
        yield _balanced(text, begin, done)


@lru_cache(_REMEMBERED)
def _is_complete(written: str, country: str) -> bool:
    """Whether this is a valid number, written in full and grouped as a person would."""
    groups = _SEPARATORS.split(written.lstrip("("))
    digits = "".join(groups)
    if not _FEWEST_DIGITS <= len(digits) <= 15 or sum(len(group) == 1 for group in groups) > 1:
        return False
    mixed = len(set(_SEPARATORS.findall(written))) > 1 and not _AREA_AND_PAIRS.fullmatch(written)
    if max(map(len, groups)) <= 3 and mixed:
        return False  # Page numbers and ranges.
    number, is_valid, _ = _parse(written, country)
    if not number or not is_valid:
        return False
    usual = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL)
    usual_groups = _SEPARATORS.split(usual.lstrip("("))
    if not digits.endswith("".join(usual_groups)):
        return False
    if len(groups) > 1:
        return len(groups[0]) >= min(len(usual_groups[0]), 3)
    mobile = phonenumbers.number_type(number) == phonenumbers.PhoneNumberType.MOBILE
    is_vat = country == "IT" and iva.is_valid(digits)
    return mobile or (digits.startswith(("0", "800")) and not is_vat)


def _stands_alone(text: str, start: int, end: int) -> bool:
    """Whether the run is not part of a longer code, a decimal or a web address."""
    before, after = text[max(start - 5, 0) : start], text[end : end + 2]
    return not _GLUED_BEFORE.search(before) and not _GLUED_AFTER.match(after)


def _balanced(text: str, start: int, end: int) -> tuple[int, int]:
    """The span without a bracket that belongs to the sentence around it."""
    opened = text.count("(", start, end) - text.count(")", start, end)
    return start + (opened > 0 and text[start] == "("), end - (opened < 0 and text[end - 1] == ")")


class _Parsed(NamedTuple):
    number: phonenumbers.PhoneNumber | None
    is_valid: bool
    is_possible: bool


@lru_cache(_REMEMBERED)
def _parse(written: str, country: str) -> _Parsed:
    try:
        number = phonenumbers.parse("+" * ("+" in written) + _SEPARATORS.sub("", written), country)
    except phonenumbers.NumberParseException:
        return _Parsed(None, False, False)
    possible = phonenumbers.is_possible_number(number)
    return _Parsed(number, possible and phonenumbers.is_valid_number(number), possible)
