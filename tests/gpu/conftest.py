import pytest
import torch


@pytest.fixture(autouse=True)
def needs_a_gpu(request):
    if not torch.cuda.is_available():
        (pytest.fail if request.config.getoption("--gpu") else pytest.skip)("torch sees no GPU")
