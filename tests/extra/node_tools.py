"""The programs that scripts/node-tools.sh installs beside this file."""

import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
MODULES = HERE / "node_modules"


def node():
    path = MODULES / "node" / "bin" / "node"
    if not path.exists():
        raise unittest.SkipTest("the npm packages are not installed: run scripts/node-tools.sh")
    return path
