"""Publishers' formats. Each module's `parse` turns a file's bytes into text and provenance.

Nothing here imports Arrow, so that the process which runs the parsers starts quickly.
"""

from typing import Any

Fields = dict[str, Any]
MAX_MARKUP_BYTES = 256 << 20
# These reasons are no sign that a source is damaged, so any number of them leaves a build going.
HOLDS_NO_TEXT = ("scanned", "drm", "not_text")


class Unreadable(Exception):
    """A file has no text to give. Its arguments are the ledger's reason and detail."""


def document(text: str, **provenance: str | None) -> Fields:
    """A document's fields, without those that the file leaves empty."""
    known = {
        name: " ".join((value or "").replace("\0", "").split())
        for name, value in provenance.items()
    }
    return {"text": text} | {name: value for name, value in known.items() if value}
