"""A real API server and controller manager, with no node: pods are created, and never scheduled."""

import pytest

from hack.cluster.cluster import SYSTEM_NAMESPACE, restricted_namespace
from hack.cluster.control_plane import ControlPlane
from hack.cluster.local_operator import LocalOperator, install_chart
from tests.namespace import Namespace, checked_watch


@pytest.fixture(scope="package")
def plane(tmp_path_factory):
    plane = ControlPlane(tmp_path_factory.mktemp("control-plane"))
    try:
        plane.start()
        plane.kubectl.apply(restricted_namespace(SYSTEM_NAMESPACE))
        install_chart(plane.kubectl)
        yield plane
    finally:
        plane.kill()


@pytest.fixture(scope="package")
def watch(plane):
    with checked_watch(plane.kubectl) as watch:
        yield watch


@pytest.fixture(scope="package")
def operator(plane, tmp_path_factory):
    operator = LocalOperator(plane.kubectl, tmp_path_factory.mktemp("operator"))
    operator.start()
    yield operator
    operator.kill()
    assert "Traceback" not in operator.log.read_text()


@pytest.fixture
def here(plane, watch, operator):
    namespace = Namespace(plane.kubectl, watch)
    yield namespace
    namespace.clear()


@pytest.fixture
def bare_plane(tmp_path):
    plane = ControlPlane(tmp_path)
    try:
        plane.start()
        yield plane
    finally:
        plane.kill()
