import random
import unicodedata

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from py3langid.langid import MODEL_FILE, LanguageIdentifier
from samples import demo, prose, through

from corpora.clean import LanguageFilter, Mask, QualityFilter, Repair
from corpora.clean.identifiers import identifier

ENGLISH = (
    "This paper studies how the composition of a training corpus affects the quality of the "
    "text that small language models write, and reports results for several kinds of prose. "
)
LATIN = "Gallia est omnis divisa in partes tres, quarum unam incolunt Belgae, aliam Aquitani. "
# Model-written.
EDITED = {
    "dialogue": "«Vieni anche tu?» chiese Marta.\n«Non lo so…»\n— E perché no?\n— Perché piove, "
    "e l’ombrello è rimasto dall’altra parte del fiume.",
    "apostrophes": "La domanda e' respinta perche' il termine e' gia' scaduto e non puo' essere "
    "prorogato dall'autorita' competente.",
    "poem": "Scende la sera\nsui tetti bagnati\ne tace il cortile\n\nuna luce soltanto\nresta "
    "accesa\nper chi non ritorna",
    "statute": "Art. 3.\n1. Ai sensi della clausola 3.2.1.4 e della legge n. 241/1990, è "
    "autorizzata la spesa di € 3.500.000 per l'anno 2024.\n2. Ai sensi dell'art. 5, comma 2-bis, "
    "del d.lgs. 30/03/2001, n. 165, la spesa è ripartita tra le regioni.",
    "review": "Ottima padella, scalda in fretta e si pulisce bene. Il manico però diventa caldo: "
    "la consiglio con qualche riserva.",
}


PARTS = ["\n", "\r\n", "\r", "ab " * 50, "perchÃ©", "Ã ", "è…»", "e\u0301", "\x01", "\x93", "日本"]


def edited(*texts, language="it"):
    steps = (Repair(), LanguageFilter(language), Mask(language))
    return through(texts, *steps, QualityFilter.shipped(language, "edited"))


@pytest.mark.parametrize("text", EDITED.values(), ids=EDITED)
def test_published_text_is_kept_as_it_is(text):
    assert edited(text, unicodedata.normalize("NFD", text)) == ([text, text], [None, None])


@pytest.mark.parametrize(
    ("damaged", "mended"),
    [
        ("Non so perchÃ© la cittÃ\xa0 dorma.", "Non so perché la città dorma."),
        ("lâ€™uomo\nCOSÌ È…»", "l’uomo\nCOSÌ È…»"),
        ("«PERCHÉ»", "«PERCHÉ»"),
        ("\x93sì\x94", "“sì”"),
        ("\ufeffa\r\nb\rc\x00d\x1b\te", "a\nb\ncd\te"),
    ],
)
def test_repair(damaged, mended):
    assert through([damaged], Repair())[0] == [mended]


@given(st.lists(st.text(), min_size=1, max_size=4))
def test_repaired_text_is_nfc_without_controls_and_every_step_accounts_for_it(texts):
    for text in filter(None, through(texts, Repair())[0]):
        assert unicodedata.is_normalized("NFC", text)
        assert {c for c in text if unicodedata.category(c) == "Cc"} <= {"\n", "\t"}
    assert all((kept is None) != (why is None) for kept, why in zip(*edited(*texts), strict=True))


@given(st.lists(st.lists(st.sampled_from(PARTS), max_size=12).map("".join), min_size=1, max_size=3))
def test_a_text_is_repaired_as_its_lines_are_alone(texts):
    texts = [f"x{text}" for text in texts]
    alone = [through([f"x{x}\n" for x in text.split("\n")], Repair())[0] for text in texts]
    whole = through([f"{text}\n" for text in texts], Repair())[0]
    assert whole == ["".join(line[1:] for line in lines) for lines in alone]


def test_a_book_in_one_line_is_mended_throughout():
    clean = " ".join(f"La città {n} dorme, perché è l’ora." for n in range(5000))
    garbled = clean.encode().decode("cp1252")
    half = garbled[: garbled.index("La cittÃ\xa0 2500")] + clean[clean.index("La città 2500") :]
    damaged = [garbled, half, unicodedata.normalize("NFD", clean)]
    assert through(damaged, Repair())[0] == [clean] * 3


def test_what_is_not_prose_is_rejected_with_its_rule():
    chooser = random.Random(0)
    keywords = ["scarpe", "offerte", "economiche", "saldi", "donna", "uomo", "prezzi", "migliori"]
    junk = {
        "language": ENGLISH * 2,
        "min_distinct_words": " ".join(chooser.choices([*keywords, "di", "per"], k=300)),
        "min_stop_word_share": " ".join(w for w in prose(1, 400).split() if len(w) > 5),
        "max_duplicate_line_characters": (prose(2, 16) + "\n") * 40,
        "max_duplicate_10_grams": (prose(3, 120) + " ") * 30,
        "max_debris": prose(4) + "\x00\x01\x02\ufffd" * 30,
        "empty": " \n",
    }
    assert edited(*junk.values())[1] == list(junk)
    assert edited(chooser.randbytes(3000).decode("latin-1"))[0] == [None]


def test_a_novel_is_kept_and_a_huge_line_is_not(project):
    project.source("books", [prose(0, 300_000), "x" * 5_000_000])
    project.build()
    ledger = project.table("ledger")
    assert ledger["outcome"].to_list() == ["selected", "rejected"] and ledger["reason"][1]


def test_an_abstract_or_a_quotation_does_not_decide_the_language():
    body = " ".join(row["text"] for row in demo("academic")[:4])
    half = len(body) // 2
    texts = [ENGLISH * 5 + body, body[:half] + LATIN * 8 + body[half:], body.upper()]
    assert through([*texts, body[:400] + ENGLISH * 12], LanguageFilter("it"))[1] == [
        *[None] * 3,
        "language",
    ]


def test_the_compiled_identifier_equals_py3langid():
    texts = [row["text"][:n] for row in demo("web") for n in (25, 128)] + ["Добар дан свима", "7"]
    texts = [text for text in texts if not text.isupper()]
    reference = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    expected = [reference.classify(text) for text in texts]
    model = identifier(None, "")
    labels, scores = model.identify(pa.array(texts, pa.large_string()))
    assert [model.labels[label] for label in labels] == [label for label, _ in expected]
    np.testing.assert_allclose(scores, [score for _, score in expected], atol=2e-3)


def test_a_fasttext_model(project):
    import fasttext

    lines = [f"__label__ita_Latn {prose(n, 20)}\n__label__eng_Latn {ENGLISH}\n" for n in range(300)]
    training = project.write("lid.txt", "".join(lines).encode())
    model = fasttext.train_supervised(str(training), thread=1, dim=8, epoch=20, lr=0.5, verbose=0)
    model.save_model(str(project.folder / "lid.bin"))
    project.source("news", [prose("new"), ENGLISH * 3])
    project.build(language={"code": "it", "model": "lid.bin"})
    assert project.table("ledger")["detail"].to_list() == [None, "0.00 < 0.65, looks like eng_Latn"]
    assert "does not know 'de'" in project.refused(language={"code": "de", "model": "lid.bin"})
    assert "not a fastText model" in project.refused(language={"code": "it", "model": "lid.txt"})


def test_every_spelling_of_a_language_gives_one_corpus(project):
    project.source("news", [prose(1), ENGLISH])
    manifests = []
    for code in ("it", "IT", "ita", "ita_Latn"):
        project.build(language=code, out=project.folder / f"out-{len(manifests)}")
        manifests.append(project.manifest(project.folder / f"out-{len(manifests)}"))
    assert all(manifest == manifests[0] for manifest in manifests)
    assert "unknown language code 'xx'" in project.refused(language="xx")


# Model-written.
OTHER_LANGUAGES = {
    "zh": "清晨的市场里已经挤满了人，卖菜的老人把新鲜的青菜整齐地摆在摊位上。"
    "孩子们背着书包从旁边跑过，笑声传得很远。到了中午，街道渐渐安静下来，"
    "只有几家小饭馆还在忙着招呼客人。",
    "ja": "朝の市場はすでに人でいっぱいだった。野菜を売る老人は、新鮮な葉物をきれいに並べていた。"
    "子どもたちが笑いながら走り過ぎ、昼になると通りは少しずつ静かになった。",
    "th": "ตอนเช้าตลาดเต็มไปด้วยผู้คน แม่ค้าจัดผักสดไว้บนแผงอย่างเป็นระเบียบ เด็กนักเรียนวิ่งผ่านไปพร้อมเสียงหัวเราะ "
    "พอถึงเวลาเที่ยงถนนก็ค่อยเงียบลง เหลือเพียงร้านอาหารเล็กที่ยังต้อนรับลูกค้า",
}


@pytest.mark.parametrize("kind", ["web", "edited"])
@pytest.mark.parametrize("language", OTHER_LANGUAGES)
def test_scripts_without_spaces_are_kept(language, kind):
    text = OTHER_LANGUAGES[language]
    steps = (LanguageFilter(language), QualityFilter.shipped(language, kind))
    _, reasons = through([text, text[:20] * 30], *steps)
    assert reasons[0] is None and reasons[1] is not None


def test_rules_are_overridden_by_kind_then_section_then_source(project):
    rows = [{"text": prose(f"{s}{n}", n), "s": s} for s in ("legal", "press") for n in (32, 48)]
    project.source("a", rows, section={"column": "s"})
    project.source("b", [prose(1, 32)], section="legal", filters={"min_words": "none"})
    project.source("c", [ENGLISH, "!!!"], filters="none")
    project.build(filters={"edited": {"min_words": 40}, "sections": {"Legal": {"min_words": 60}}})
    details = project.table("ledger")["detail"].to_list()
    assert details == ["32 < 60", "48 < 60", "32 < 40", None, None, None, None]


def test_an_endless_run_of_marks_is_broken_up_and_loses_none():
    (text,), _ = through(["x" + "\u0301\u0323" * 300_000], Repair())
    assert (text.count("\u0301"), text.count("\u034f")) == (300_000, 19_999)
