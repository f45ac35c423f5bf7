import json
import math

import numpy as np
import pytest
import torch
from matplotlib.image import imread
from runs import SHAPE, VOCABULARY
from samples import corpora, prose
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tokenizers import Tokenizer, processors
from toy_corpus import BYTES_PER_TOKEN, EOS, learnable, write_corpus
from transformers import AutoModelForCausalLM, AutoTokenizer

import train
from train.engines import start_engine
from train.ranks import Ranks


def test_transformers_gives_our_logits_beyond_the_window(lab):
    settings = {"model": SHAPE | {"window": 6}}
    trained = lab.train(**settings)
    engine = start_engine(train.plan_run(lab.file(**settings)), Ranks(torch.device("cpu")))
    engine.load(trained.path / "checkpoints/00000020")
    inputs = torch.randint(VOCABULARY, (2, 50))
    theirs = AutoModelForCausalLM.from_pretrained(trained.model)(inputs).logits
    torch.testing.assert_close(theirs, engine.model(inputs), atol=1e-4, rtol=0)


def test_heldout_figures_equal_a_count_with_transformers(lab):
    trained = lab.train(heldout_tokens=None)
    model = AutoModelForCausalLM.from_pretrained(trained.model)
    losses = []
    for section, documents in lab.heldout.items():
        ids = torch.tensor([token for document in documents for token in (EOS, *document)])
        nats = 0
        for start in range(0, len(ids) - 1, 16):
            piece = ids[start : start + 17]
            scores = model(piece[None, :-1]).logits[0].log_softmax(-1).detach()
            nats -= sum(float(scores[at, t]) for at, t in enumerate(piece[1:]) if t != EOS)
        tokens = sum(map(len, documents))
        bits = nats / math.log(2) / (tokens * BYTES_PER_TOKEN)
        expected = {"loss": nats / tokens, "bits_per_byte": bits, "tokens": tokens}
        assert trained.metrics["sections"][section] == pytest.approx(expected, abs=1e-5)
        losses.append(nats / tokens)
    shares = [sum(len(ids) + 1 for ids in documents) for documents in lab.sections.values()]
    assert trained.metrics["heldout_loss"] == pytest.approx(np.average(losses, weights=shares))
    assert [row["step"] for row in lab.metrics() if "sections" in row] == [5, 10, 15, 20]


def test_from_text_to_a_model_that_writes(project):
    for section in ("press", "fiction"):
        project.source(section, [prose(f"{section} {n}") for n in range(60)], section=section)
    project.build(tokenizer={"train": 400})
    given = Tokenizer.from_file(str(project.out / "tokenizer.json"))
    given.add_special_tokens(["<s>"])
    given.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 400)])
    given.save(str(project.folder / "given.json"))
    project.build(
        tokenizer="given.json", design={"press": 70, "fiction": 30}, heldout="5%", tolerance=1
    )
    settings = "corpus: out\nmodel: nano\nsequence_length: 32\nbatch_size: 4\nsteps: 12\n"
    run, out = project.write("run.yaml", settings.encode()), project.folder / "run"
    result = json.loads(corpora("train", run, "--out", out, "--json", "--tensorboard").stdout)
    assert list(result["metrics"]["sections"]) == ["press", "fiction"]

    tokenizer, text = AutoTokenizer.from_pretrained(out / "model"), "Perché l’acqua è già qui?"
    assert tokenizer.encode(text) == given.encode(text, add_special_tokens=False).ids
    assert tokenizer.decode(tokenizer.encode(text)) == text
    assert tokenizer.eos_token_id == project.manifest()["tokenizer"]["eos_id"]
    prompts = tokenizer([text, "Ieri"], return_tensors="pt", padding=True)
    model = AutoModelForCausalLM.from_pretrained(out / "model")
    written = model.generate(**prompts, max_new_tokens=3, min_new_tokens=3)
    assert written.shape[1] == prompts["input_ids"].shape[1] + 3
    assert project.manifest()["fingerprint"] in (out / "model/README.md").read_text()

    events = EventAccumulator(str(out / "tensorboard")).Reload()
    assert [event.step for event in events.Scalars("loss")] == list(range(1, 13))
    expected = result["metrics"]["sections"]["press"]["bits_per_byte"]
    assert events.Scalars("bits_per_byte/press")[-1].value == pytest.approx(expected)
    assert imread(out / "loss.png").std() > 0.05


def test_odd_section_names_stay_text(lab):
    sections = {name: learnable(0, 9, 64) for name in ("<script>|x", r"$\frac$", "[/b]小说")}
    write_corpus(lab.folder / "odd", sections, sections)
    result = corpora("train", lab.file(corpus="odd", steps=1), "--out", lab.folder / "out")
    assert all(name in result.stdout for name in sections)
    assert "| &#60;script&#62;&#124;x |" in (lab.folder / "out/model/README.md").read_text()


def test_a_corpus_without_a_heldout_set_trains(lab):
    write_corpus(lab.folder / "bare", {"a": learnable(0, 9, 64)})
    trained = lab.train(corpus="bare", steps=2)
    assert trained.model.is_dir() and "heldout_loss" not in trained.metrics
    assert not (trained.path / "tensorboard").exists()
