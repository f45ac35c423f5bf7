import pytest
import torch
from runs import SHAPE, VOCABULARY
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode
from transformers import MistralConfig, MistralForCausalLM

from train.engines.muon import Muon
from train.model import attention
from train.model.decoder import Decoder
from train.model.loss import IGNORED, summed_loss
from train.shape import Shape, preset

SMALL = Shape(**SHAPE, window=8)


def decoder(**options):
    torch.manual_seed(0)
    model = Decoder(SMALL, VOCABULARY, **options)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    return model


def mistral(shape, vocabulary):
    config = MistralConfig(
        vocab_size=vocabulary,
        hidden_size=shape.hidden,
        intermediate_size=shape.intermediate,
        num_hidden_layers=shape.layers,
        num_attention_heads=shape.heads,
        num_key_value_heads=shape.kv_heads,
        sliding_window=shape.window,
        rms_norm_eps=1e-5,
    )
    return MistralForCausalLM(config)


@pytest.mark.parametrize(
    ("name", "count"), [("minerva-350m", 351_573_120), ("minerva-1b", 1_006_700_544)]
)
def test_presets_have_minervas_parameters(name, count):
    shape = Shape(**preset(name))
    with torch.device("meta"):
        models = Decoder(shape, 32768), mistral(shape, 32768)
    assert shape.parameters(32768) == count
    for model in models:
        assert {n: p.shape for n, p in model.named_parameters()} == shape.tensors(32768)


@pytest.mark.parametrize("length", [8, 30])
@pytest.mark.parametrize("recompute", [False, True])
def test_loss_and_gradients_equal_transformers(length, recompute):
    ours, theirs = decoder(recompute=recompute), mistral(SMALL, VOCABULARY)
    theirs.load_state_dict(ours.state_dict())
    rows = torch.randint(VOCABULARY, (3, length + 1))
    losses = ours(rows[:, :-1], rows[:, 1:]) / (3 * length), theirs(rows, labels=rows).loss
    torch.testing.assert_close(*losses)
    sum(losses).backward()
    for name, parameter in ours.named_parameters():
        torch.testing.assert_close(parameter.grad, theirs.get_parameter(name).grad)


def test_the_chunked_loss_equals_the_plain_one_and_keeps_no_logits():
    torch.manual_seed(0)
    hidden, head = torch.randn(1300, 8).requires_grad_(), torch.randn(201, 8).requires_grad_()
    labels = torch.randint(201, (1300,)).masked_fill(torch.rand(1300) < 0.2, IGNORED)
    kept = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t) or t, lambda t: t):
        ours = summed_loss(hidden, head, labels) / 1300
    plain = functional.cross_entropy(hidden @ head.T, labels, reduction="sum") / 1300
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*(torch.autograd.grad(x, (hidden, head)) for x in (ours, plain)))
    assert max(tensor.numel() for tensor in kept) == hidden.numel()


def test_muon_equals_torchs():
    torch.manual_seed(0)
    start = [torch.randn(size) for size in [(32, 48), (48, 32), (32, 48), (16, 16)]]
    ours, theirs = ([matrix.clone() for matrix in start] for _ in range(2))
    settings = {"lr": 0.01, "weight_decay": 0.5}
    optimizers = (
        Muon([{"params": ours, **settings}], 0.9, torch.bfloat16),
        torch.optim.Muon(theirs, momentum=0.9, adjust_lr_fn="match_rms_adamw", **settings),
    )
    for _ in range(3):
        for left, right in zip(ours, theirs, strict=True):
            left.grad = right.grad = torch.randn_like(left)
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours, theirs, atol=4e-4, rtol=0)


def test_with_document_masks_a_document_is_scored_as_if_alone():
    before, document = [5, 6, 7], [0, *range(10, 24)]
    packed, alone = torch.tensor([before + document]), torch.tensor([document])
    masked, plain = decoder(separator=0), decoder()
    torch.testing.assert_close(masked(packed)[:, 3:], plain(alone), atol=1e-4, rtol=0)
    assert (plain(packed)[:, 3:] - plain(alone)).abs().max() > 0.01


def test_flops_equal_torchs_count_of_the_products():
    with FlopCounterMode(display=False) as counter:
        decoder()(torch.ones(1, 20, dtype=torch.long)).sum().backward()
    products = counter.get_flop_counts()["Global"][torch.ops.aten.mm]
    seen = sum(min(query + 1, SMALL.window) for query in range(20))
    expected = products + 3 * 4 * SMALL.layers * SMALL.hidden * seen
    assert SMALL.flops_per_token(VOCABULARY, 20) * 20 == pytest.approx(expected, rel=0.01)


@pytest.mark.slow
def test_the_gpus_block_mask_gives_what_the_dense_mask_gives():
    torch.manual_seed(0)
    inputs = torch.randint(40, (2, 300))
    queries, (keys, values) = torch.randn(2, 4, 300, 16), torch.randn(2, 2, 2, 300, 16)
    rule = attention.visibility(inputs, 50, separator=0)
    masks = attention.block_mask(rule, inputs), attention.dense_mask(rule, inputs)
    torch.testing.assert_close(*(attention.attend(queries, keys, values, mask) for mask in masks))
