"""Hosts and domains of URLs, and lists of domains."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any
from urllib.parse import unquote

import polars as pl
import pyarrow as pa

_HOST = r"^\s*(?:[a-z][a-z0-9+.-]*://|//)?(?:[^/?#@\s]*@)?(?:www\d?\.)?([^/?#:\s]*[^/?#:\s.])"


def hosts(urls: pa.Array | pl.Series) -> pl.Series:
    """Each URL's host in lower case and without www. A bare host name is its own."""
    return pl.Series(urls).cast(pl.String).str.to_lowercase().str.extract(_HOST)


def domains(urls: pa.Array | pl.Series) -> pl.Series:
    """The name that was registered: roma.repubblica.it is repubblica.it, a.blogspot.com itself."""
    names = hosts(urls)
    met = names.drop_nulls().unique().to_list()
    return names.replace(met, list(map(_registered, met))) if met else names


@lru_cache(1 << 16)
def _registered(host: str) -> str:
    return host if host[-1].isdigit() else _suffix_list().privatesuffix(host) or host


@cache
def _suffix_list() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()


def with_parents(host: str) -> Iterator[str]:
    """a.b.it, then b.it, then it; in the ASCII form that URLs use for other letters."""
    if not host.isascii():
        with suppress(UnicodeError):
            host = host.encode("idna").decode()
    while host:
        yield host
        host = host.partition(".")[2]


def listed_domain(entry: str) -> str | None:
    """A domain as a list may spell it: bare, as a URL, or after `*.`."""
    match = re.match(_HOST, entry.strip().lower().lstrip("*."))
    return next(with_parents(match[1])) if match else None


def has_public_suffix(domain: str) -> bool:
    return _suffix_list().publicsuffix(domain, accept_unknown=False) is not None


def is_public_suffix(domain: str) -> bool:
    return bool(_suffix_list().is_public(domain, accept_unknown=False))


def plain_url(url: str) -> str:
    """Without what does not tell two pages apart: scheme, www, escapes, tracking, an anchor."""
    bare = re.sub(r"(?i)^([a-z]+://)?([^/?@]*@)?(www\.)?|#(?![/!]).*", "", url.strip())
    host, rest = re.split(r"(?=[/?#])|$", bare, maxsplit=1)
    rest = re.sub(r"(?<=[?&])(utm_\w+|fbclid|gclid)=[^&#]*&?", "", rest).rstrip("?&")
    return re.sub(r":(80|443)$", "", host.lower()) + unquote(rest).rstrip("/")


def names_a_page(entry: str) -> bool:
    """Whether what should be a domain has a path too."""
    return "/" in (entry.partition("://")[2] or entry).rstrip("/")
