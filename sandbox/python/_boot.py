"""The program of a Python plugin process: `python _boot.py parent|alone SETTINGS`, with the settings as JSON.

In a jail it is a warm parent, which forks a child for each scope. With no jail it serves one scope itself.
"""

import binascii
import json
import os
import site
import sys

INPUT_FD, OUTPUT_FD, JOURNAL_FD = 3, 4, 5
JOURNAL_BYTES = 4096


def unpack(files: dict[str, str]) -> str:
    """Writes the plugin's files, which are in Base64, where it can import them. Gives that folder."""
    folder = os.path.join(os.environ["TMPDIR"], ".plugin")
    for name, content in files.items():
        path = os.path.join(folder, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as file:
            file.write(binascii.a2b_base64(content))
    sys.path.insert(0, folder)
    return folder


def main() -> None:
    mode, settings = sys.argv[1], json.loads(sys.argv[2])
    # First, so that no installed package takes the SDK's place.
    sys.path.insert(0, os.path.dirname(__file__))
    if settings["userSite"]:
        site.addsitedir(settings["userSite"])
    module, function = settings["serve"].split(":")
    serve = getattr(__import__(module, fromlist=[function]), function)
    workspace = settings.get("workspace")
    if mode == "parent":
        from _parent import fork_children

        workspace = fork_children(settings)
    else:
        os.ftruncate(JOURNAL_FD, JOURNAL_BYTES)
    for fd in (INPUT_FD, OUTPUT_FD, JOURNAL_FD):
        os.set_inheritable(fd, False)
    del sys.argv[1:]
    serve(unpack, workspace)


if __name__ == "__main__":
    main()
