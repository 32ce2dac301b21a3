import subprocess
from contextlib import ExitStack

import pytest
import yaml

from tests.harness.controlplane import ControlPlane
from tests.harness.moorage import COMMAND, Moorage, saved
from tests.harness.programs import wait_for
from tests.stories.cluster import Cluster
from tests.support import CONFIG, ROOT


@pytest.fixture(scope="module")
def control_plane():
    with ControlPlane() as started:
        yield started


@pytest.fixture(scope="module")
def with_controllers():
    """A control plane that also runs kube-controller-manager and kube-scheduler."""
    with Cluster() as started:
        yield started


@pytest.fixture
def plane(control_plane):
    """The control plane, with no nodes, no pods and no scheduler."""
    yield control_plane
    control_plane.clear()


@pytest.fixture
def start_moorage(plane, tmp_path):
    """Start Moorage on the control plane, with a profile that may use the example plugins."""
    with ExitStack() as running:

        def start(profile, *flags, kubeconfig=None, **options):
            return running.enter_context(Moorage(
                tmp_path, "--kubeconfig", kubeconfig or plane.kubeconfig,
                "--config", saved(tmp_path, CONFIG | {"profiles": [profile]}),
                "--plugins", ROOT / "examples" / "plugins", *flags, **options,
            ))  # fmt: skip

        yield start


@pytest.fixture
def attach(plane, start_moorage):
    """Start Moorage, and kube-scheduler as `moorage scheduler-config` says."""

    def start(profile, *flags):
        moorage = start_moorage(profile, *flags)
        plane.start_scheduler(attachment(moorage.url))
        return moorage

    return start


def attachment(url, *flags):
    command = [*COMMAND, "scheduler-config", "--url", url, *map(str, flags)]
    return yaml.safe_load(subprocess.run(command, check=True, capture_output=True).stdout)


def all_bound(plane, count, seconds=60):
    def enough():
        return bound if len(bound := plane.bound()) >= count else None

    return wait_for(enough, f"{count} bound pods", seconds, every=0.1)


def why_pending(plane, manifest):
    conditions = plane.get(manifest)["status"].get("conditions", [])
    return next(
        (each.get("message") for each in conditions if each["type"] == "PodScheduled"), None
    )
