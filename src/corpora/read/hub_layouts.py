"""Data sets on the Hugging Face hub that hold many languages, each in a folder."""

from typing import Any

import langcodes

from corpora.recipe.languages import matching_labels


def language_folder(filesystem: Any, path: str, language: str) -> str:
    """For a whole data set, the part in this language: `it` in CulturaX, and
    `data/ita_Latn/train` in FineWeb-2. Any other path is left as it is."""

    def folders(parent: str) -> dict[str, str]:
        entries = filesystem.ls(parent, detail=True)
        return {e["name"].rpartition("/")[2]: e["name"] for e in entries if e["type"] != "file"}

    if path.strip("/").count("/") != 2 or not path.startswith("datasets/") or "*" in path:
        return path
    found = folders(path)
    found = folders(found["data"]) if "data" in found else found
    codes = [name for name in found if name.count("_") < 2 and langcodes.tag_is_valid(name)]
    if not (own := matching_labels(language, tuple(codes))):
        return path
    return folders(found[own[0]]).get("train", found[own[0]])
