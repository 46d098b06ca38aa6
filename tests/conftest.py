import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="fail, rather than skip, where torch sees no GPU")
    parser.addoption("--faults", type=int, default=24, help="how many faults the chaos test injects")
    parser.addoption("--cluster", action="store_true", help="run pod tests on the cluster of `make cluster-up`")


@pytest.fixture(scope="session", autouse=True)
def no_real_cluster():
    """Whatever forgets to name its cluster finds none, instead of the user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", os.devnull)
        yield
