"""The failures that a user can act on. Each message names the place and the remedy."""

import difflib
import re
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from urllib.parse import unquote


class CorporaError(Exception):
    """The work failed. The command prints the message and exits with `exit_code`."""

    exit_code = 1

    def __init__(self, message: str) -> None:
        super().__init__(without_secrets(message))

    @staticmethod
    def of_disk(error: OSError, place: object) -> "CorporaError":
        return CorporaError(
            f"{error.filename or place}: {error.strerror or error}. Check the folder's free space "
            "and permissions, then run the same command again; finished work is kept."
        )


class InputError(CorporaError):
    """A recipe, an argument or an input file is wrong."""

    exit_code = 2


class QuotaError(CorporaError):
    """The documents at hand cannot meet the design."""

    feasible = 0
    """The most tokens that they could give, when that is the cause."""


def require_extra(extra: str, *modules: str) -> None:
    """Raises `InputError`, with the command that installs them, if some modules are missing."""
    if missing := [name for name in modules if not find_spec(name)]:
        raise InputError(
            f"This needs {listing(missing)}. In the checkout, run: pip install '.[{extra}]'"
        )


def without_secrets(text: str) -> str:
    """Hide the user, password and query of every URL in `text`."""
    text = re.sub(r"(?<=://)[^\s/]*@", "***@", text)
    return re.sub(r"(https?://[^\s?]*)\?\S+", r"\1?***", text)


def secrets_in(urls: Sequence[str]) -> list[str]:
    """Their passwords and queries, as written and decoded; the longest first."""
    pattern = r"://(?:[^\s/:]*:)?([^\s/]+)@"
    found = {m[1] for url in urls for m in re.finditer(pattern, url)}
    found |= {m[1] for url in urls for m in re.finditer(r"https?://[^\s?]*\?(\S+)", url)}
    return sorted({*found, *map(unquote, found)}, key=lambda secret: (-len(secret), secret))


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    names = list(known)
    if nearest := difflib.get_close_matches(wrong.lower(), names, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {listing(names, 40)}."


def listing(names: Iterable[str], limit: int = 12) -> str:
    """Names joined by commas, cut short after `limit`."""
    items = list(names)
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + more
