"""The failures that a user can act on. Each message names the place and the remedy."""

import difflib
import json
import re
import shlex
from collections.abc import Iterable, Sequence
from importlib.metadata import distribution
from importlib.util import find_spec
from urllib.parse import unquote

# A key may hold slashes, but a port before one is no key. Outside HTTP, `?` may be a glob's.
_USER = re.compile(r"(?<=://)(?:[^\s/]*|[^\s/:@]*:(?!\d*/)[^\s@]*)@")
_QUERY = re.compile(r"(https?://[^\s?]*|\w://[^\s?]*(?=\?\w+=))\?(\S+)")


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
        raise InputError(f"This needs {listing(missing)}. Run: {install_command(extra)}")


def install_command(extra: str) -> str:
    return shlex.join(["pip", "install", *_requirement(extra)])


def _requirement(extra: str) -> list[str]:
    """From where this copy came, since another project may have our name in an index."""
    origin = json.loads(distribution("corpora").read_text("direct_url.json") or "{}")
    if not (url := origin.get("url")):
        return [f"corpora[{extra}]"]
    if origin.get("dir_info", {}).get("editable"):
        return ["-e", f"{unquote(url.removeprefix('file://'))}[{extra}]"]
    if repository := origin.get("vcs_info"):
        url = f"{repository['vcs']}+{url}@{repository['commit_id']}"
    return [f"corpora[{extra}] @ {url}"]


def without_secrets(text: str) -> str:
    """Hide the user, password and query of every URL in `text`."""
    return _QUERY.sub(r"\1?***", _USER.sub("***@", text))


def secrets_in(urls: Sequence[str]) -> list[str]:
    """Their passwords and queries, as written and decoded; the longest first."""
    found = {m[0][:-1].split(":", 1)[-1] for url in urls for m in _USER.finditer(url)}
    found |= {m[2] for url in urls for m in _QUERY.finditer(url)}
    forms = {form for secret in filter(None, found) for form in (secret, unquote(secret))}
    return sorted(forms, key=lambda secret: (-len(secret), secret))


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
