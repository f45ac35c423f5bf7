"""Language codes, in whichever standard a user or a model writes them."""

from functools import cache

import langcodes

_UNSPACED_SCRIPTS = {"Hani", "Hans", "Hant", "Jpan", "Khmr", "Laoo", "Mymr", "Thai", "Tibt"}


def standard_code(code: str) -> str:
    """The shortest form of a code: IT, ita and ita_Latn all give 'it'."""
    if not langcodes.tag_is_valid(code.strip()) or not langcodes.get(code.strip()).language:
        raise ValueError(f"unknown language code '{code}'. Use an ISO 639 code such as it or ita.")
    return langcodes.standardize_tag(code.strip(), macro=True)


def base_language(code: str) -> str:
    """The language alone, without script or country."""
    language = str(langcodes.get(code).prefer_macrolanguage().language)
    return {"nb": "no", "fil": "tl"}.get(language, language)


def named_language(name: object) -> str | None:
    """The base language, if a card or a table gives a valid code."""
    is_code = (
        isinstance(name, str) and langcodes.tag_is_valid(name) and langcodes.get(name).language
    )
    return base_language(str(name)) if is_code else None


def home_country(code: str) -> str:
    """The country that the code names, or else the likeliest for its language."""
    return str(langcodes.get(code).maximize().territory)


def is_unspaced(code: str) -> bool:
    """Whether the language is written without spaces between words."""
    return langcodes.get(code).maximize().script in _UNSPACED_SCRIPTS


@cache
def matching_labels(code: str, labels: tuple[str, ...]) -> list[str]:
    """Those of a model's labels that stand for the language."""
    valid = filter(langcodes.tag_is_valid, labels)
    same = [label for label in valid if base_language(label) == base_language(code)]
    script = langcodes.get(code).maximize().script
    return [label for label in same if langcodes.get(label).script == script] or same
