"""The failures that a user can act on. Each message names the place and the remedy."""

import difflib
import re
from collections.abc import Iterable
from importlib.util import find_spec


class CorporaError(Exception):
    """The work failed. The command prints the message and exits with `exit_code`."""

    exit_code = 1

    def __init__(self, message: str) -> None:
        super().__init__(without_secrets(message))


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
