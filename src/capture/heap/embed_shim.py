#!/usr/bin/env python3
"""embed_shim.py LIBRARY: prints the file as the C array `shim_so`."""

import sys
from pathlib import Path

numbers = ",".join(map(str, Path(sys.argv[1]).read_bytes()))
print(f"static const unsigned char shim_so[] = {{{numbers}}};")
