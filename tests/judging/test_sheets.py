import csv
import json
from collections import Counter

import openpyxl
import pytest
from samples import corpora

import judge
from corpora import InputError
from judge.raters.ratings import read_ratings

HOSTILE = ["=cmd()", "+1", "- ciao", "@SUM(A1)", "{=A1}", "http://example.org", "'=x"]


def test_a_sheet_is_blind_shuffled_and_even_and_comes_back_as_ratings(texts, tmp_path):
    source, sheet = texts([f"testo {n}" for n in range(40)]), tmp_path / "sheet.xlsx"
    key = judge.export_sheet([source], sheet, count=20)
    book = openpyxl.load_workbook(sheet)
    header, *rows = book.active.values
    assert header == ("code", "task", "text", "fluency", "coherence", "relevance")
    numbers = [int(row[2].split()[1]) for row in rows]
    assert numbers != sorted(numbers)
    assert set(Counter((n % 2, n // 4) for n in numbers).values()) == {1}

    for line, number in enumerate(numbers, 2):
        book.active.cell(line, 4, number % 5 + 1)
    book.active.insert_rows(1, 2)
    book.active["A1"] = "Valutazioni di Anna"
    book.save(tmp_path / "anna.xlsx")
    result = corpora(
        "sheet", "import", tmp_path / "anna.xlsx", "--key", key, "--out", tmp_path / "r.csv"
    )
    assert "40 were left empty" in result.stdout
    given = [r for r in read_ratings([tmp_path / "r.csv"]) if r.score]
    expected = {("anna", "ab"[n % 2], str(n), n % 5 + 1) for n in numbers}
    assert {(r.rater, r.model, r.sample, r.score) for r in given} == expected
    with pytest.raises(InputError, match="exists"):
        judge.export_sheet([source], sheet)


def test_case_20_no_cell_is_a_formula(texts, tmp_path):
    for name in ("a.xlsx", "b.csv"):
        judge.export_sheet([texts(HOSTILE)], tmp_path / name)
    _, *cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["C"]
    assert {(c.value, c.data_type, c.hyperlink) for c in cells} == {(t, "s", None) for t in HOSTILE}
    with (tmp_path / "b.csv").open(encoding="utf-8-sig") as file:
        assert not any(row["text"][0] in "=+-@" for row in csv.DictReader(file))


@pytest.mark.parametrize(
    ("content", "outcome"),
    [
        (
            "Foglio\r\n\r\nCODE;Fluency ;coherence;relevance\r\n{up};3,5; 4 ;\r\n;;;\r\n",
            [3.5, 4, None],
        ),
        (
            "relevance\tcode\tcoherence\tfluency\n1.0\t{code}\t2\tN/A\n\t\t\t\nè tutto\t\t\t",
            "'' is not in",
        ),
        ("code,fluency,coherence,relevance\n{code},44,1,1\n", "row 2: fluency is '44'"),
        ("code,fluency,coherence,relevance\n{code},3,5,1,1\n", "row 2: more cells"),
        ("code,fluency,coherence,relevance\n{code},1,1,1\n{code},2,1,1\n", "rated twice"),
        ("code,fluency,coherence,relevance\n{code},,,\n", "no score"),
        ("code,fluency,coerenza,relevance\n", "found: code, fluency, coerenza"),
    ],
)
def test_sheets_as_people_save_them(texts, tmp_path, content, outcome):
    key = judge.export_sheet([texts(1)], tmp_path / "sheet.csv")
    code = json.loads(key.read_text())["code"]
    (tmp_path / "back.csv").write_bytes(content.format(code=code, up=code.upper()).encode("utf-16"))
    arguments = [f"Anna={tmp_path / 'back.csv'}"], key, tmp_path / "r.jsonl"
    if isinstance(outcome, str):
        with pytest.raises(InputError, match=outcome):
            judge.import_sheets(*arguments)
    else:
        assert [rating["score"] for rating in judge.import_sheets(*arguments)] == outcome


def test_ratings_merge_across_letter_case_and_conflicts_are_refused(tmp_path):
    header = "model,task,sample,criterion,rater,score\n"
    (first := tmp_path / "a.csv").write_text(f"{header}Web,t,1,Fluency,Anna,3\n")
    (second := tmp_path / "b.csv").write_text(f"{header}web ,T,1.0,fluency,anna,3.0\n")
    assert len(read_ratings([first, second])) == 1
    second.write_text(f"{header}web,t,1,fluency,anna,4\n")
    with pytest.raises(InputError, match=r"b.csv, row 2.*a.csv, row 2"):
        read_ratings([first, second])


def test_every_tab_of_a_workbook_is_read(tmp_path):
    book = openpyxl.Workbook()
    for rater in ("anna", "marco"):
        tab = book.create_sheet(rater)
        tab.append(["model", "task", "sample", "criterion", "rater", "score"])
        tab.append(["a", "t", 1, "fluency", rater, 3])
    book.save(tmp_path / "r.xlsx")
    assert [rating.rater for rating in read_ratings([tmp_path / "r.xlsx"])] == ["anna", "marco"]
