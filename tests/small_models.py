"""A tiny random chat model, and a converter from a transformers Llama to GGUF."""

import json
import shutil
import socket
import subprocess
import urllib.request
from contextlib import contextmanager, suppress
from importlib.util import find_spec

import gguf
import pytest
import torch
from runs import wait_until
from samples import prose
from tokenizers import ByteLevelBPETokenizer
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    LlamaConfig,
    LlamaForCausalLM,
    PreTrainedTokenizerFast,
)

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
needs_llama_cpp = pytest.mark.skipif(not find_spec("llama_cpp"), reason="needs llama-cpp-python")
needs_llama_server = pytest.mark.skipif(
    not shutil.which("llama-server"), reason="needs llama-server"
)
_CHAT = (
    "{% for m in messages %}<|im_start|>{{ m['role'] }}\n{{ m['content'] }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def random_model(folder, seed=0):
    """Its weights are large enough for each prompt to get different probabilities."""
    learner = ByteLevelBPETokenizer()
    specials = ["<|im_start|>", "<|im_end|>"]
    learner.train_from_iterator([prose(0, 2000)], 400, show_progress=False, special_tokens=specials)
    folder.mkdir(parents=True)
    learner.save(str(folder / "tokenizer.json"))
    ends = {"bos_token": specials[0], "eos_token": specials[1]}
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"), **ends)
    tokenizer.chat_template = _CHAT
    tokenizer.save_pretrained(folder)
    torch.manual_seed(seed)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1}
    ids = {"vocab_size": 400, "bos_token_id": 0, "eos_token_id": 1}
    config = LlamaConfig(
        **sizes, **heads, **ids, initializer_range=0.15, max_position_embeddings=4096
    )
    LlamaForCausalLM(config).save_pretrained(folder)
    return folder


def to_gguf(source, path, splitter="gpt-2", kind="F32"):
    """`splitter` is llama.cpp's name for the tokenizer's way of cutting words."""
    model = AutoModelForCausalLM.from_pretrained(source, dtype="float32")
    config, tokenizer = model.config, AutoTokenizer.from_pretrained(source)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    ids = range(config.vocab_size)
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter)
    writer.add_token_list(tokenizer.convert_ids_to_tokens(list(ids)))
    control = set(tokenizer.added_tokens_decoder)
    writer.add_token_types([gguf.TokenType["CONTROL" if n in control else "NORMAL"] for n in ids])
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, tensor in model.state_dict().items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbouring rows of a head, not its halves.
            halves = tensor.view(-1, 2, config.head_dim // 2, config.hidden_size)
            tensor = halves.transpose(1, 2).reshape(tensor.shape)
        stored = gguf.GGMLQuantizationType[kind if tensor.ndim == 2 else "F32"]
        data = gguf.quantize(tensor.numpy(), stored)
        writer.add_tensor(names.get_name(name, [".weight"]), data, raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@contextmanager
def llama_server(model, *options):
    """Yields its base URL."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["llama-server", "-m", model, "--host", "127.0.0.1", "--port", port, *options]

    def ready():
        assert server.poll() is None, "llama-server ended"
        with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
            return True

    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(ready)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()
