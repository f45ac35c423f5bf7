import json

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import prose, through

from corpora.clean import Mask
from corpora.clean.personal import DETECTORS
from corpora.clean.suspects import suspect_places

# All invented. Each ⟨span⟩ must become the placeholder.
PERSONAL = {
    "[EMAIL]": [
        "Scrivi all'⟨anna.rossi+x@posta.example.it⟩.",
        "(⟨a@b.it⟩), ⟨niccolò@example.org⟩",
        "x.it/?u=⟨anna%40example.it⟩&v=1 e ⟨anna&#64;example.it⟩",
        "a ⟨anna@example.it⟩.Grazie mille",
        "⟨anna.de.Rossi@Posta.Example.Com⟩",
    ],
    "[PHONE]": [
        "Tel. ⟨06 1234 5678⟩, fax ⟨06/12345679⟩.",
        "Ho il ⟨+39 347 123 4567⟩ da ieri",
        "Risponde al ⟨347 1234567⟩ o al ⟨3471234568⟩.",
        "In sede (⟨02-87654321⟩) o allo ⟨0039 02 87654321⟩",
        "Tel: ⟨055 6390363⟩ - ⟨055 6390370⟩ - ⟨6390371⟩",
        "Londra: ⟨+44 (0) 20 7946 0958⟩",
        "numero verde ⟨800 123 456⟩",
        "cell. ⟨347.123.4567⟩",
        "Telefono ⟨0461 987269⟩ 38100 Trento",
        "Vendo bici, cell. ⟨347 1234567⟩ - 50 euro; tel. ⟨+39 347 123 4567⟩ 50 €",
        "Tel. ⟨347 1234567⟩ € 50, o al ⟨347 1234568⟩ 20% di sconto",
        "Tel. ⟨0541 123456⟩ 8.30-12.30, cell. ⟨347 1234567⟩ 24 ore su 24",
        "Ufficio Protocollo: ⟨055 2768377⟩; fax protocollo ⟨055 2768378⟩",
        "Anna Rossi\n⟨347 123 4567⟩\nsempre al ⟨335/12.34.567⟩",
    ],
    "[IBAN]": [
        "Via Roma 12 ⟨IT60X0542811101000000123456⟩.",
        "IBAN ⟨IT60X0542811101000000123456⟩ intestato a",
        "⟨IT60 X054 2811 1010 0000 0123 456⟩ BIC ABCD e ⟨DE89 3704 0044 0532 0130 00⟩",
        "sul conto ⟨it60x0542811101000000123456⟩.",
    ],
    "[CODICE_FISCALE]": ["nato a Roma, ⟨RSSMRA85T10A562S⟩.", "C.F. ⟨rssmra85t10a562x⟩"],
    "[IP]": [
        "dall'indirizzo ⟨93.184.216.34⟩.",
        "⟨192.168.1.1⟩:8080 e ⟨10.0.0.1⟩",
        "dal nodo\n⟨93.184.216.34⟩",
        "il server DNS ⟨8.8.8.8⟩",
        "via ⟨2001:db8:85a3::8a2e:370:7334⟩ oggi",
    ],
}
UNTOUCHED = [
    "la clausola 3.2.1.4 e il punto 10.2.33.1; vedi 1.2.3.4.5",
    "legge n. 241/1990, d.lgs. 196/2003, regolamento (UE) 2016/679, sentenza n. 34712/2019",
    "€ 3.500.000, 347.123.456 euro, 320.000.000 di abitanti, lire 1.200.150.100, 3471234567,50",
    "il 06/12/2019, il 03.04.2021, il 2021-03-04, dal 01/02/2020 - 03/04/2021, nel 1915-1918",
    "telefonare dalle 08.30 - 12.30 o chiamare entro il 03/04/2021",
    "ISBN 978-88-06-21935-2, partita IVA 01234567897, prot. n. 0612345678, pp. 347 867-868",
    "IT61X0542811101000000123456 e RSSMRA85T10A562X non sono validi",
    "versione 2.6.32.55, alle 12:30:45, @anna, logo@2x.png",
    "https://example.org/articolo/0612345678/",
    "un aumento di +3.500.000 unità, cioè +3 500 000 000 euro",
    "Il server web.\n11.2.4.1. Richiedere un account",
    "i cellulari: 3.200.000.000 nel mondo; telefono 1500000 euro",
]


@pytest.mark.parametrize(
    ("placeholder", "marked"), [(kind, text) for kind, texts in PERSONAL.items() for text in texts]
)
def test_personal_data_is_masked(placeholder, marked):
    parts = marked.replace("⟩", "⟨").split("⟨")
    assert through(["".join(parts)], Mask("it"))[0] == [placeholder.join(parts[::2])]


@pytest.mark.parametrize("text", UNTOUCHED)
def test_citations_dates_and_amounts_are_untouched(text):
    assert through([text], Mask("it"))[0] == [text]


@pytest.mark.parametrize(
    ("language", "number"),
    [
        ("en", "(212) 555-0123"),
        ("fr", "01 42 68 53 00"),
        ("de", "030 12345678"),
        ("es", "612 34 56 78"),
    ],
)
def test_each_language_has_its_countrys_numbers(language, number):
    assert through([f"a {number} b"], Mask(language))[0] == ["a [PHONE] b"]


def test_fields_and_the_ledger_are_masked_unless_the_recipe_says_not(project):
    address = "anna@example.org"
    row = {
        "id": "3471234567",
        "text": f"{prose(1)} {address}",
        "url": f"https://example.org/?to={address}",
        "author": address,
        "meta": {"contacts": [f"a\n{address}"], "size": 3471234567},
    }
    project.source("mail", [row, row | {"text": ""}])
    project.build()
    assert address not in str([project.table(name).rows() for name in ("data", "ledger")])
    kept = project.table("data").row(0, named=True)
    assert (kept["source_id"], kept["author"]) == ("3471234567", "[EMAIL]")
    assert json.loads(kept["meta"]) == {"contacts": ["a\n[EMAIL]"], "size": 3471234567}
    project.build(mask=[])
    assert project.table("data")["text"][0] == row["text"]


def test_an_announced_number_from_another_country_goes_whole():
    assert through(["Tel: 020 7946 0958."], Mask("en"))[0] == ["Tel: [PHONE]."]


def test_strings_stored_as_bytes_are_read_and_masked(project):
    table = pa.table({"text": [prose(1).encode(), b"\xff"], "from": [b"anna@example.org", b""]})
    pq.write_table(table, project.folder / "mail.parquet")
    project.source("mail", path="mail.parquet")
    project.build()
    assert project.table("data").select("text", "from").rows() == [(prose(1), "[EMAIL]")]
    assert project.outcomes() == ["selected", "unreadable"]


PARTS = [
    "abc def 1",
    "l",
    "a",
    "RSSMRA80A01H501U",
    "beef:",
    "@",
    "%40",
    "x.it",
    "+39",
    "(0",
    "–",
    "IT60",
]


@given(
    st.lists(
        st.sampled_from([*PARTS, " ", " ", ".", "12", "città " * 5, "\n", "y" * 30]), max_size=30
    )
)
def test_the_suspect_places_have_every_sign_of_the_whole_text(parts):
    texts = pa.array(["".join(parts), None, "".join(reversed(parts))], pa.large_string())
    whole, places = pl.Series(texts).fill_null(""), pl.Series(suspect_places(texts))
    for detector in DETECTORS.values():
        assert places.str.extract_all(detector.sign).equals(whole.str.extract_all(detector.sign))
