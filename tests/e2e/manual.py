"""The commands in the manual, for tests to run as typed.

A block that is fenced as `sh` runs on any machine. A further word says what else it needs.
"""

import re

from support import ROOT

PAGES = "start.md", "recipes.md"
HERE, ROOT_OF_A_SYSTEM, BOARD, DESK = "", "root", "board", "desk"
SERVERS = "postgres", "nginx"


def blocks():
    """Each block's section, place and script, in the order of the pages."""
    for page in PAGES:
        for section in (ROOT / "docs" / page).read_text().split("\n## "):
            for place, script in re.findall(r"(?ms)^```sh ?(\w*)\n(.*?)^```", section):
                yield section.split("\n")[0], place, script


def scripts(place):
    return [(title, script) for title, where, script in blocks() if where == place]
