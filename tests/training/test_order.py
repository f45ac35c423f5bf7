from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy_corpus import EOS, write_corpus

from train.corpus import TokenCorpus
from train.order import Sequences, turns


def numbered(lengths, first=1):
    """Documents in which no id occurs twice."""
    ids = np.arange(first, first + sum(lengths))
    return np.split(ids, np.cumsum(lengths)[:-1])


def sequences(folder, sections, length, seed=0, **options):
    write_corpus(folder, sections, **{"vocabulary": 3000} | options)
    return Sequences(TokenCorpus(folder).sections("tokens"), length, seed)


@given(st.lists(st.integers(1, 10**6), min_size=1, max_size=8), st.integers(0, 300))
def test_turns_equal_apportioning_one_sequence_at_a_time(weights, start):
    shares, counts, expected = np.array(weights) / sum(weights), [0] * len(weights), []
    for _ in range(start + 20):
        section = min(range(len(counts)), key=lambda n: (counts[n] + 0.5) / shares[n])
        expected.append((section, counts[section]))
        counts[section] += 1
    assert list(zip(*turns(np.array(weights), start, start + 20), strict=True)) == expected[start:]


@pytest.mark.parametrize("start", [0, 256, 10**12])
def test_every_batch_holds_the_design(start):
    coris = np.array([38, 25, 12, 10, 10, 5])
    sections, _ = turns(coris, start, start + 256)
    assert np.abs(np.bincount(sections) - 2.56 * coris).max() < 1.5


def test_an_epoch_uses_each_token_as_often_as_its_repeats(tmp_path):
    press, legal = numbered([7, 11, 3, 27, 15, 11]), numbered([7, 3, 7], first=1000)
    stream = sequences(tmp_path, {"press": press, "legal": legal}, 4, repeats={"legal": [2, 2, 3]})
    epoch = (80 + 2 * 8 + 2 * 4 + 3 * 8) // 4
    uses = [1] * len(press) + [2, 2, 3]
    expected = {i: n for ids, n in zip(press + legal, uses, strict=True) for i in ids}
    for number in range(3):
        inputs = stream.read(number * epoch, (number + 1) * epoch)[:, :-1].ravel()
        assert Counter(inputs[inputs != EOS]) == expected


def test_no_document_is_repeated_before_all_are_used(tmp_path):
    stream = sequences(tmp_path, {"a": numbered([3] * 50)}, 4, repeats={"a": [2] * 50})
    assert len(set(stream.read(0, 50)[:, 0])) == 50


def test_documents_stay_whole_and_are_separated_by_one_end_marker(tmp_path):
    documents = numbered([5, 40, 1, 9, 23, 2, 17])
    firsts, lasts = {d[0] for d in documents}, {d[-1] for d in documents}
    rows = sequences(tmp_path, {"a": documents}, 6, files=3).read(0, 200)
    for before, after in zip(rows[:, :-1].ravel(), rows[:, 1:].ravel(), strict=True):
        assert after in (firsts if before == EOS else {EOS} if before in lasts else {before + 1})


def test_each_epoch_and_seed_has_its_own_order(tmp_path):
    sections = {"a": numbered([7] * 100)}
    stream = sequences(tmp_path, sections, 8)
    first, second = stream.read(0, 100)[:, 0], stream.read(100, 200)[:, 0]
    assert sorted(first) == sorted(second)
    assert (first == second).mean() < 0.1
    assert (first == sequences(tmp_path, sections, 8, seed=1).read(0, 100)[:, 0]).mean() < 0.1


def test_a_novel_is_spread_over_the_epoch(tmp_path):
    rows = sequences(tmp_path, {"fiction": numbered([999, 999])}, 10).read(0, 200)
    assert 0.3 < (rows[:100, 0] < 1000).mean() < 0.7


def test_a_sequence_depends_on_its_number_alone(tmp_path):
    sections = {"a": numbered([9, 30, 4, 4]), "b": numbered([2], first=500)}
    whole = sequences(tmp_path, sections, 8).read(0, 120)
    other = sequences(tmp_path / "other", sections, 8, files=1)
    for start in (90, 30, 60, 0):
        assert (other.read(start, start + 30) == whole[start : start + 30]).all()
    assert any(500 in row for row in whole), "a section shorter than a sequence is used too"


def test_four_byte_ids(tmp_path):
    stream = sequences(tmp_path, {"a": [np.array([69_998, 69_999])]}, 3, vocabulary=70_000)
    assert stream.read(0, 1).tolist() == [[69_998, 69_999, EOS, 69_998]]
