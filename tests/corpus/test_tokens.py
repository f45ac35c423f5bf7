import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import prose
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from corpora.tokens.encoder import Encoder

BYTES = [f"<0x{byte:02X}>" for byte in range(256)]


def trained(kind):
    options = {"vocab_size": 900, "special_tokens": ["<unk>", "</s>"], "show_progress": False}
    if kind == "byte-level":
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        trainer = trainers.BpeTrainer(
            initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **options
        )
    elif kind == "unigram":
        tokenizer = Tokenizer(models.Unigram())
        tokenizer.normalizer = normalizers.Lowercase()
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
        trainer = trainers.UnigramTrainer(unk_token="<unk>", **options)
    else:
        tokenizer = Tokenizer(models.BPE(unk_token="<unk>", byte_fallback=True))
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
        trainer = trainers.BpeTrainer(**options | {"special_tokens": ["<unk>", "</s>", *BYTES]})
    tokenizer.train_from_iterator([prose(0, 5000), "a  b   c\n\n"], trainer)
    return tokenizer


@pytest.fixture(scope="module", params=["byte-level", "metaspace", "unigram"])
def encoders(request, tmp_path_factory):
    reference = trained(request.param)
    reference.save(str(path := tmp_path_factory.mktemp("tokenizer") / "tokenizer.json"))
    reference.encode_special_tokens = True
    ours = Encoder(path, "</s>")
    assert ours.is_fast == (request.param != "unigram")
    return ours, reference


@given(st.lists(st.text() | st.sampled_from([" ", "\n", "  ", "l'a", "'s", "della", "▁", "12"])))
def test_ids_are_those_of_tokenizers(encoders, parts):
    ours, reference = encoders
    text = "x" + "".join(parts)
    assert ours.encode(text).tolist() == reference.encode(text, add_special_tokens=False).ids


def test_a_literal_end_marker_is_text(encoders):
    assert 1 not in encoders[0].encode("uno </s> due</s>")


def test_a_large_vocabulary_with_truncation_and_padding(project):
    tokenizer = trained("byte-level")
    tokenizer.add_tokens([f"<filler{n}>" for n in range(69_099)] + ["zibaldone"])
    tokenizer.enable_truncation(16)
    tokenizer.enable_padding(length=500)
    tokenizer.save(str(project.folder / "large.json"))
    texts = [f"{prose(1)} zibaldone", f"{prose(2)} </s> {prose(3)}"]
    project.source("news", texts)
    project.build(tokenizer="large.json")
    (path,) = (project.out / "tokens" / "press").glob("*.ds")
    assert path.with_suffix(".ds.metadata").read_text().startswith("tokenizer.json|4\n")
    ids, ends = np.fromfile(path, "<u4"), np.fromfile(f"{path}.index", "<u8")
    assert ids.max() > 65_535 and (np.flatnonzero(ids == 1) + 1).tolist() == ends.tolist()
    saved = Tokenizer.from_file(str(project.out / "tokenizer.json"))
    assert saved.truncation is None and saved.padding is None
    documents = [part[:-1].tolist() for part in np.split(ids, ends[:-1].astype(int))]
    assert saved.decode_batch(documents, skip_special_tokens=False) == texts
    assert project.table("data")["tokens"].to_list() == list(map(len, documents))


def test_datatrove_reads_the_token_files(project):
    pytest.importorskip("torch")
    from datatrove.utils.dataset import DatatroveFolderDataset

    project.source("news", texts := [prose(n) for n in range(20)])
    project.build(tokenizer={"train": 500})
    tokenizer = Tokenizer.from_file(str(project.out / "tokenizer.json"))
    expected = [token for text in texts for token in (*tokenizer.encode(text).ids, 0)]
    dataset = DatatroveFolderDataset(
        str(project.out / "tokens" / "press"), seq_len=63, token_size=2
    )
    read = [token for n in range(len(dataset)) for token in dataset[n]["input_ids"].tolist()]
    assert len(read) > 1000 and read == expected[: len(expected) // 64 * 64]


def test_training_is_balanced_and_never_sees_held_out_text(project):
    project.source("press", [prose(n) for n in range(300)])
    project.source("legal", [prose(f"l{n}") + " comma" * 3 for n in range(20)], section="legal")
    secrets = [f"{prose(f's{n}')} " + f"zq{chr(97 + n)}xw " * 8 for n in range(10)]
    project.source("diary", secrets, section="diary", filters="none")
    project.build(
        tokenizer={"train": 1500},
        design={"press": 20, "legal": 40, "diary": 40},
        heldout="20%",
        tolerance=2,
    )
    vocabulary = Tokenizer.from_file(str(project.out / "tokenizer.json")).get_vocab()
    held = set(project.table("heldout")["text"])
    learnt = [f"Ġ{text.split()[-1]}" in vocabulary for text in secrets]
    assert "Ġcomma" in vocabulary and learnt == [text not in held for text in secrets]


def test_a_tokenizer_without_an_end_marker_gets_one(project):
    Tokenizer(models.WordLevel({"?": 0}, "?")).save(str(project.folder / "bare.json"))
    project.source("news", [prose(1)])
    project.build(tokenizer="bare.json")
    assert project.manifest()["tokenizer"]["eos_id"] == 1
    assert "no token '<end>'" in project.refused(tokenizer={"name": "bare.json", "eos": "<end>"})
    assert "no file" in project.refused(tokenizer="absent.json")
    assert "not a Hugging Face tokenizer" in project.refused(tokenizer="news.jsonl")


@pytest.mark.hub
@pytest.mark.parametrize("name", ["openai-community/gpt2", "google-t5/t5-small"])
def test_a_tokenizer_from_the_hub(project, name):
    project.source("news", texts := [prose(n) for n in range(5)])
    project.build(tokenizer=name)
    expected = Tokenizer.from_pretrained(name).encode_batch(texts, add_special_tokens=False)
    assert project.table("data")["tokens"].to_list() == list(map(len, expected))
