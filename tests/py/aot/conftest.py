import pytest
from artifact_helpers import write_affine


@pytest.fixture
def artifact(tmp_path):
    """The path of a fresh artifact for the kernel `main`."""
    return write_affine(tmp_path / "affine.mlarr")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.mlarr"
