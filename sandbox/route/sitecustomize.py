"""Every Python in the jail of a program or a server runs this first, by PYTHONPATH."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

from glovebox_route import route_sockets

route_sockets()

# This file hides the environment's own, which still has to run.
_own = PathFinder.find_spec("sitecustomize", [each for each in sys.path if each != os.path.dirname(__file__)])
if _own and _own.loader:
    _own.loader.exec_module(module_from_spec(_own))
