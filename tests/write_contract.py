"""Write openapi/openapi.json: `make openapi`."""

import json

from tests.api.test_contract import CONTRACT
from tests.support import ROOT

(ROOT / "openapi" / "openapi.json").write_text(json.dumps(CONTRACT, indent=2) + "\n")
