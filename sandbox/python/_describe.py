"""Prints, as JSON, where this Python keeps its files, and what it has of the distributions that are named.

It runs outside the jail, so it reads metadata and imports no package. An old Python must get far enough to say so.
"""

import json
import os
import site
import sys


def distribution(name: str) -> "dict[str, object] | None":
    from importlib import metadata

    try:
        found = metadata.distribution(name)
    except metadata.PackageNotFoundError:
        return None
    listed = (found.read_text("top_level.txt") or "").split()
    files = [file.parts[0].removesuffix(".py") for file in found.files or [] if file.suffix == ".py"]
    modules = listed or files or [name.lower().replace("-", "_")]
    return {"version": found.version, "modules": sorted({each for each in modules if each.isidentifier()})}


def main() -> None:
    user_site = site.getusersitepackages()
    facts = {
        "version": ".".join(map(str, sys.version_info[:3])),
        "implementation": sys.implementation.name,
        "executable": sys.executable,
        "prefixes": [sys.prefix, sys.base_prefix, sys.base_exec_prefix],
        "userSite": user_site if site.ENABLE_USER_SITE and os.path.isdir(user_site) else None,
        "sites": [each for each in [*site.getsitepackages(), user_site] if each in sys.path],
        "packages": [distribution(name) for name in sys.argv[1:] if sys.version_info >= (3, 10)],  # noqa: UP036
    }
    print("\n" + json.dumps(facts))


main()
