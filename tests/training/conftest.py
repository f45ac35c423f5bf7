import pytest
from runs import Lab, one_thread  # noqa: F401


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)
