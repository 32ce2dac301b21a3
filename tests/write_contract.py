"""Write the replies to Swagger UI's examples, and then openapi/openapi.json: `make openapi`."""

import asyncio
import json

from moorage.api.wire.examples import REPLIES
from tests.api.examples import demo_replies
from tests.support import ROOT, Service, app_of


def contract():
    return app_of(Service().core).openapi()


def write(path, document):
    path.write_text(json.dumps(document, indent=2) + "\n")


write(REPLIES, {})  # The old ones may name a status that has gone, or hold a merge's conflict.
write(REPLIES, asyncio.run(demo_replies(contract())))
write(ROOT / "openapi" / "openapi.json", contract())
