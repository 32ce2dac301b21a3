"""The `moorage` command, for 1.34 with its alpha gates. No released version has those defaults.

An API server drops the fields of a gate that is off, so Moorage honours them under any version.
That leaves DeviceTaintRules, which it watches from 1.37, and which 1.34 serves as an alpha API.
"""

from moorage.kube import kinds
from moorage.kube.features import FEATURES
from tests.differential.gates import ALPHA_FEATURES

if __name__ == "__main__":
    object.__setattr__(kinds.DEVICE_TAINT_RULE, "api_version", "resource.k8s.io/v1alpha3")
    FEATURES["1.34"] = ALPHA_FEATURES

    from moorage.cli import app

    app(prog_name="moorage")
