"""Installs a plugin, calls it, and submits to a challenge, with only the standard library.

GLOVEBOX_TOKEN=… python3 client.py URL EVALUATION PREDICTIONS, with an admin token that has a user.
"""

import io
import json
import os
import sys
import zipfile
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

url, evaluation, predictions = sys.argv[1:]


def ask(path: str, body: bytes | None = None) -> Any:
    request = Request(f"{url}/v1/{path}", body, {"Authorization": f"Bearer {os.environ['GLOVEBOX_TOKEN']}"})
    try:
        with urlopen(request) as response:
            return json.load(response)
    except HTTPError as refusal:
        sys.exit(f"{refusal.code}: {json.load(refusal)['error']['message']}")


manifest = {
    "id": "words",
    "version": "1.0.0",
    "sdk_version": 1,
    "author": "You",
    "description": "Counts words.",
    "entrypoint": "index.js",
    "capabilities": [{"id": "words.count", "description": "Counts words.", "input_schema": {"text": "string"}}],
}
code = 'export default { execute: (_, { text }) => ({ observations: { words: text.split(" ").length } }) };'
package = io.BytesIO()
with zipfile.ZipFile(package, "w") as archive:
    archive.writestr("plugin.json", json.dumps(manifest))
    archive.writestr("index.js", code)

ask("plugins", package.getvalue())
ask("plugins/words/enable", b"{}")
print(ask("calls/words.count", json.dumps({"inputs": {"text": "to be or not"}}).encode())["observations"])
print(ask(f"evaluations/{evaluation}/attempts", Path(predictions).read_bytes())["metrics"])
