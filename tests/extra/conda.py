"""Programs from conda-forge, which has newer runtimes than Debian. They are fetched once."""

import functools
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import support

# Not under the home folder, which the ordinary user of some tests may not enter.
CACHE = Path(tempfile.gettempdir()) / f"hotwait-conda-{os.geteuid()}"


@functools.cache
def environment(package: str) -> Path:
    """The folder that holds bin/ for a package such as "python=3.15"."""
    CACHE.mkdir(mode=0o755, exist_ok=True)
    if CACHE.lstat().st_uid != os.geteuid():
        raise unittest.SkipTest(f"{CACHE} belongs to another user")
    folder = CACHE / re.sub(r"[^\w.]", "-", package)
    if not (folder / "complete").exists():
        support.require("micromamba")
        shutil.rmtree(folder, ignore_errors=True)
        done = subprocess.run(["micromamba", "create", "-y", "-q", "-p", folder, "-c",
                               "conda-forge", package], capture_output=True, text=True, timeout=600)
        if done.returncode:
            raise unittest.SkipTest(f"conda-forge did not give {package}: {done.stderr[-200:]}")
        (folder / "complete").touch()
    return folder
