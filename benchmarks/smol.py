"""SmolLM2 as a GGUF judge. It is too small to rate Italian, and serves to time the plumbing."""

import sys

from italian import CACHE

sys.path.insert(0, str(CACHE.parents[1] / "tests"))
from small_models import SMOL, to_gguf


def smol_gguf():
    CACHE.mkdir(exist_ok=True)
    path = CACHE / "SmolLM2-135M-Instruct.gguf"
    return path if path.exists() else to_gguf(SMOL, path, "smollm", "Q8_0")
