import json
import shutil
from collections import Counter

import pytest
import torch
from samples import ROOT, corpora
from transformers import AutoModelForCausalLM, AutoTokenizer, TopPLogitsWarper

import judge
from judge.models import Model
from judge.writing.generate import draw
from judge.writing.prompts import load_prompts


def written(model, out, **settings):
    settings = judge.Generation(**{"samples": 2, "max_tokens": 12} | settings)
    return [text.text for text in judge.generate_texts([model], out, settings)]


@pytest.mark.parametrize("ending", ["", "-en"])
def test_the_shipped_sets(ending):
    paper, wide = load_prompts(f"paper{ending}", ROOT), load_prompts(f"wide{ending}", ROOT)
    assert (len(paper.prompts), paper.samples) == (6, 50)
    assert list(Counter(prompt.section for prompt in wide.prompts).values()) == [10] * 6


def test_draws_follow_transformers_nucleus():
    torch.manual_seed(0)
    logits, count = torch.randn(1, 30) * 2, 20_000
    expected = TopPLogitsWarper(0.8)(None, logits / 0.7).softmax(-1)[0]
    tokens = draw(logits.expand(count, -1), torch.arange(count) / count, 0.7, 0.8)
    shares = torch.bincount(tokens, minlength=30) / count
    torch.testing.assert_close(shares, expected, atol=2 / count, rtol=0)
    assert ((shares == 0) == (expected == 0)).all()


@pytest.mark.parametrize("window", [None, 20])
def test_a_padded_batch_equals_transformers_one_at_a_time(tiny_model, tmp_path, window):
    source = tiny_model
    if window:
        source = tmp_path / "mistral"
        source.mkdir()
        for file in tiny_model.iterdir():
            (source / file.name).write_bytes(file.read_bytes())
        config = json.loads((source / "config.json").read_text())
        config |= {"model_type": "mistral", "sliding_window": window}
        (source / "config.json").write_text(json.dumps(config))
    model, tokenizer = (
        AutoModelForCausalLM.from_pretrained(source),
        AutoTokenizer.from_pretrained(source),
    )
    expected = []
    for prompt in load_prompts("paper", ROOT).prompts:
        ids = torch.tensor([[tokenizer.bos_token_id, *tokenizer.encode(prompt.opening)]])
        new = model.generate(ids, max_new_tokens=12, do_sample=False)[0, ids.shape[1] :]
        expected.append(tokenizer.decode(new, skip_special_tokens=True).strip())
    assert written(source, tmp_path / "t.jsonl", samples=1, temperature=0) == expected


def test_a_text_depends_on_its_seed_and_not_on_its_batch(tiny_model, tmp_path):
    texts = written(tiny_model, tmp_path / "a.jsonl")
    assert len(set(texts)) == 12
    assert written(tiny_model, tmp_path / "b.jsonl", batch_size=1) == texts
    assert written(tiny_model, tmp_path / "c.jsonl", samples=1) == texts[::2]
    assert not set(written(tiny_model, tmp_path / "a.jsonl", seed=1)) & set(texts)


def test_a_rerun_loads_no_model(tiny_model, tmp_path, monkeypatch):
    texts = written(tiny_model, tmp_path / "a.jsonl")
    monkeypatch.delattr(Model, "load")
    assert written(tiny_model, tmp_path / "a.jsonl") == texts


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["./nowhere"], "holds no model"),
        (["--prompts", "wyde"], "Did you mean 'wide'?"),
        (["--max-tokens", 5000], "Lower max_tokens"),
        (["--top-p", 2], "top_p"),
        (["--out", "texts.txt"], ".jsonl"),
    ],
)
def test_mistakes_are_named(tiny_model, tmp_path, arguments, message):
    result = corpora("generate", tiny_model, "--out", tmp_path / "t.jsonl", *arguments)
    assert result.exit_code == 2 and message in result.stderr


def test_defaults_follow_the_language_of_the_models_card(tiny_model, tmp_path):
    model, settings = (
        shutil.copytree(tiny_model, tmp_path / "m"),
        judge.Generation(samples=1, max_tokens=2),
    )
    for card, language in (("no card", "it"), ("---\nlanguage: [en-GB]\n---\n", "en")):
        (model / "README.md").write_text(card)
        assert judge.generate_texts([model], tmp_path / "t.jsonl", settings)[0].language == language
    assert "no default benchmarks in 'en'" in corpora("eval", model).stderr
    (model / "README.md").write_text("---\nlanguage: es\n---\n")
    assert "no set in 'es'" in corpora("generate", model, "--out", tmp_path / "t.jsonl").stderr


def test_texts_on_one_task_in_two_languages_are_not_rated_together(tiny_model, tmp_path):
    for name in ("paper", "paper-en"):
        written(f"{name}={tiny_model}", tmp_path / f"{name}.jsonl", prompts=name, max_tokens=2)
    result = corpora("sheet", "export", *tmp_path.glob("*.jsonl"), "--out", tmp_path / "sheet.csv")
    assert result.exit_code == 2 and "with the same --prompts" in result.stderr
