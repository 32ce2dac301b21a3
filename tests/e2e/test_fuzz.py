"""Schemathesis finds no 5xx, and no reply outside the contract."""

import subprocess
import sys
from pathlib import Path

from tests.harness.moorage import Moorage
from tests.support import ROOT

CHECKS = (
    "not_a_server_error,status_code_conformance,"
    "content_type_conformance,response_schema_conformance"
)


def test_schemathesis(tmp_path):
    # A watch is a stream that need not end. tests/api/test_contract.py checks its lines.
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"query.watch" = false\n')
    with Moorage(tmp_path, "--demo") as moorage:
        command = [Path(sys.executable).with_name("schemathesis"), "run", "--url", moorage.url]
        command += [ROOT / "openapi" / "openapi.json", "--checks", CHECKS, "--seed", "1"]
        command += ["--phases", "examples,fuzzing", "--max-examples", "50"]
        command += ["--suppress-health-check", "all"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-6000:]
