"""The compiled pass against plain Python, datatrove's own functions and datasketch."""

import re

import numpy as np
import pyarrow as pa
import pytest
from datasketch import MinHash
from datatrove.pipeline.filters import gopher_repetition_filter as gopher
from hypothesis import given
from hypothesis import strategies as st
from samples import prose

from corpora.clean.measure import measure, word_hashes
from corpora.dedup.signature import shingle_hashes

TOKENS = ["a", "di", "sole", "città", "mare", "42", "!", "#", "…", "•", "€"]
lines = st.lists(st.sampled_from(TOKENS), min_size=1, max_size=14).map(" ".join)
documents = st.lists(lines, min_size=1, max_size=5).flatmap(
    lambda pool: st.lists(st.sampled_from(pool), min_size=1, max_size=12).map("\n".join)
)


def measured(*texts):
    return measure(pa.array(["before", *texts], pa.large_string())[1:], "a di e")


def reference(text):
    tokens, lines = text.split(), text.split("\n")
    words = [token for token in tokens if token not in "!#…•"]
    duplicates, duplicate_characters = gopher.find_duplicates(lines)
    values = {
        "words": len(words),
        "mean_word_length": sum(map(len, words)) / max(len(words), 1),
        "alphabetic_words": sum(token.isalpha() for token in tokens) / len(tokens),
        "letter_share": sum(map(str.isalpha, text)) / len(text),
        "hash_ratio": text.count("#") / len(tokens),
        "ellipsis_ratio": text.count("…") / len(tokens),
        "newline_ratio": text.count("\n") / len(tokens),
        "punctuated_lines": np.mean([line.endswith("!") for line in lines]),
        "short_lines": np.mean([len(line) <= 30 for line in lines]),
        "bullet_lines": np.mean([line.startswith("•") for line in lines]),
        "ellipsis_lines": np.mean([line.endswith("…") for line in lines]),
        "duplicate_lines": duplicates / len(lines),
        "duplicate_line_characters": duplicate_characters / len(text.replace("\n", "")),
        "stop_words": len({"a", "di"} & set(tokens)),
    }
    for n in range(2, 5):
        grams = gopher.get_n_grams(tokens, n)
        values[f"top_{n}_gram"] = gopher.find_top_duplicate(grams) / len(text) if grams else 0
    for n in range(5, 11):
        values[f"duplicate_{n}_grams"] = gopher.find_all_duplicate(tokens, n) / len(text)
    return values


@given(st.lists(documents, min_size=1, max_size=3))
def test_measures_equal_the_reference(texts):
    measures = measured(*texts).measures
    for number, text in enumerate(texts):
        expected = reference(text)
        assert {name: measures[name][number] for name in expected} == pytest.approx(expected)


def test_paragraphs_and_distinct_words():
    measures = measured("uno\ndue\n\ntre\n\n\nuno\ndue").measures
    assert measures["duplicate_paragraphs"][0] == pytest.approx(1 / 3)
    assert measures["duplicate_paragraph_characters"][0] == pytest.approx(7 / 22)
    assert measures["distinct_words"][0] == pytest.approx(3 / 5)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("dell'anno", 2),
        ("3.500,00", 1),
        ("n.241/1990", 1),
        ("5-bis", 1),
        ("italo-francese", 2),
        ("sì,no...forse", 3),
        ("https://example.org/a", 1),
        ("日本語abc", 4),
        ("«sì»—no", 2),
    ],
)
def test_where_words_end(text, words):
    assert len(word_hashes(text)) == words


def test_words_are_compared_without_case_or_kind_of_apostrophe():
    assert list(word_hashes("L’ÀNCORA, 12")) == list(word_hashes("l'àncora 12"))
    assert list(word_hashes("art 12")) != list(word_hashes("art 13"))


@pytest.mark.parametrize("words", [1, 4, 5, 6, 300])
def test_signatures_equal_datasketch(words):
    text = prose(words, words)
    shingles = shingle_hashes(word_hashes(text))
    plain = re.findall(r"\w+", text.lower())
    assert len(set(shingles)) == len({tuple(plain[n : n + 5]) for n in range(max(words - 4, 1))})
    expected = MinHash(num_perm=112, hashfunc=int, scheme="affine32")
    expected.update_batch(shingles.tolist())
    assert measured(text).minhash[0].as_py() == expected.hashvalues.tolist()


@given(st.integers(0, 1000), st.integers(0, 200))
def test_fifty_shared_words_always_share_a_fingerprint_and_twenty_never(seed, start):
    book = prose(seed, 300).split()
    pages = (" ".join([prose("a"), *book[start : start + n], prose("b")]) for n in (50, 20))
    own, long, short = map(set, measured(" ".join(book), *pages).passages.to_pylist())
    assert own & long and not own & short
