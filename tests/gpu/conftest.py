import pytest


@pytest.fixture(scope="session", autouse=True)
def cuda():
    import torch

    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
