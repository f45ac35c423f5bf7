import pytest
from hypothesis import settings
from samples import Project

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("quick")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
