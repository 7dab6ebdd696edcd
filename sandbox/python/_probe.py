"""What `glovebox doctor` runs in a child, in place of a plugin. It answers with what it reached."""

import ctypes
import json
import os

from _boot import OUTPUT_FD
from _walls import PARENT_ONLY


def probe(*_: object) -> None:
    things = {
        "a file of the host": os.path.exists("/bin/sh"),
        "a folder to write to": os.access("/", os.W_OK),
        "another process": [name for name in os.listdir("/proc") if name.isdigit()] != ["1"],
        "its parent's files": os.listdir(PARENT_ONLY) != [],
        "its own walls": ctypes.CDLL(None).umount2(PARENT_ONLY.encode(), 2) == 0,
    }
    os.write(OUTPUT_FD, json.dumps([name for name, is_reached in things.items() if is_reached]).encode())
    os._exit(0)
