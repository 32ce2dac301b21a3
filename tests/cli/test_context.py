"""`--context`, the only flag that reads the user's own kubeconfig."""

from tests.harness.moorage import saved
from tests.harness.programs import free_port
from tests.stores.api_server import kubeconfig
from tests.support import moorage, pod


def test_only_context_attaches_to_the_users_kubeconfig(tmp_path, monkeypatch):
    def place(*flags):
        return moorage("place", "-f", saved(tmp_path, pod()), *flags).stderr

    urls = {name: f"http://127.0.0.1:{free_port()}" for name in "ab"}
    files = ":".join(str(kubeconfig(tmp_path, {"server": urls[name]}, name=name)) for name in urls)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBECONFIG", files)
    assert "there are no nodes" in place()
    assert urls["b"] in place("--context", "b")
    assert urls["b"] in place("--context", "b", "--kubeconfig", files)
    assert "--context and --in-cluster each say" in place("--context", "b", "--in-cluster")
    assert "--context and --demo each say" in place("--context", "b", "--demo")
