"""People as raters: a blinded, shuffled sheet goes out, and comes back as ratings."""

import random
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from corpora.engine.fingerprint import fingerprint
from corpora.errors import InputError
from corpora.tables import read_table, writable, write_table
from judge.raters.ratings import ratings_file, read_score
from judge.raters.rubrics import load_rubrics
from judge.writing.texts import Text, read_texts

# With no digit and no vowel, a spreadsheet cannot take a code for a number, a date or a word.
_CODE_LETTERS = str.maketrans("0123456789abcdef", "bcdfghjkmnpqrstv")
_REFERENCE = ("model", "seed", "task", "sample", "text_id")


def key_path(sheet: Path) -> Path:
    return sheet.with_name(f"{sheet.stem}.key.jsonl")


def export_sheet(
    texts: Sequence[str | Path],
    out: str | Path,
    *,
    count: int | None = None,
    rubrics: Sequence[str] = (),
    seed: int = 0,
) -> Path:
    """Write a sheet of `count` texts, even over models and tasks. Returns its key's path.

    Only the key tells which model wrote which text, so raters must not see it.
    """
    path = writable(out, (".xlsx", ".csv"))
    if taken := [file for file in (path, key_path(path)) if file.exists()]:
        raise InputError(
            f"{taken[0]} exists, and ratings may depend on it. Give --out another name."
        )
    read, chooser = read_texts([Path(name) for name in texts]), random.Random(seed)
    criteria = load_rubrics(rubrics, read[0].language)
    cells = defaultdict[tuple[str, str], list[Text]](list)
    for text in chooser.sample(read, len(read)):
        cells[text.task, text.model].append(text)
    # A task's models stay together, so that even a short sheet compares like with like.
    tasks = {task: chooser.random() for task, _ in cells}
    in_turn = zip_longest(*(cells[cell] for cell in sorted(cells, key=lambda cell: tasks[cell[0]])))
    chosen = [text for text in chain.from_iterable(in_turn) if text][:count]
    chooser.shuffle(chosen)
    coded = {fingerprint(t.identity, t.text, seed)[:12].translate(_CODE_LETTERS): t for t in chosen}
    names = [rubric.criterion for rubric in criteria]
    write_table(
        key_path(path), [{"code": c, **t.reference, "criteria": names} for c, t in coded.items()]
    )
    rows = [
        {"code": code, "task": text.assignment, "text": text.text, **dict.fromkeys(names)}
        for code, text in coded.items()
    ]
    write_table(path, rows, notes=[f"{rubric.criterion}\n{rubric.guidance}" for rubric in criteria])
    return key_path(path)


def import_sheets(
    sheets: Sequence[str | Path], key: str | Path, out: str | Path
) -> list[dict[str, Any]]:
    """Turn filled sheets into ratings. A rater is named by the file, or as `NAME=FILE`.

    An empty cell or a deleted row is a missing score. Raises `InputError`.
    """
    needed = ("code", "model", "task", "sample", "criteria")
    entries = read_table(Path(key), set(needed).issubset, f"of a sheet's key ({', '.join(needed)})")
    if not entries or not isinstance(entries[0].values.get("criteria"), list):
        raise InputError(
            f"{key} is not a key as `sheet export` wrote it. Name the .key.jsonl file."
        )
    # The key is shuffled, and the models' order decides the sign of their differences.
    texts = {row.text("code"): row.values for row in sorted(entries, key=lambda r: r.text("model"))}
    criteria = list(entries[0].values["criteria"])
    ratings, files = [], dict[str, Path]()
    for given in map(str, sheets):
        name, _, file = ("", "", given) if Path(given).exists() else given.rpartition("=")
        if (rater := name or Path(file).stem) in files:
            raise InputError(f"Two sheets are from '{rater}'. Name each rater, as NAME=FILE.")
        files[rater] = Path(file)
        scores = _read_sheet(files[rater], criteria, texts, Path(key))
        for code, text in texts.items():
            identity = {column: text.get(column) for column in _REFERENCE}
            for criterion in criteria:
                score = scores.get(code, {}).get(criterion)
                ratings.append(identity | {"criterion": criterion, "rater": rater, "score": score})
    write_table(ratings_file(out, list(files)), ratings)
    return ratings


def _read_sheet(
    path: Path, criteria: list[str], texts: dict[str, Any], key: Path
) -> dict[str, dict[str, float | None]]:
    columns, scores = ["code", *criteria], dict[str, dict[str, float | None]]()
    for row in read_table(path, set(columns).issubset, ", ".join(columns)):
        code = row.text("code").lower()
        if code not in texts:
            if not any(row.text(criterion) for criterion in criteria):
                continue  # A rater's remark.
            raise InputError(
                f"{row.place}: the code '{code[:40]}' is not in {key}. Restore it, delete the row "
                "if it is a total, or give this sheet's own key."
            )
        given = {criterion: read_score(row, criterion) for criterion in criteria}
        if scores.setdefault(code, given) != given:
            raise InputError(f"{row.place}: {code} is rated twice, differently. Keep one row.")
    if not any(score for given in scores.values() for score in given.values()):
        raise InputError(f"{path} has no score in it. Give the sheet as the rater saved it.")
    return scores
