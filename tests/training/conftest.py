import pytest
import torch
from runs import Lab


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """Models this small gain nothing from threads, which crawl when tests share the cores."""
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        yield


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)
