"""A browser that Python can use as a reader would. drive_page.js lists its actions."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable
from typing import Any

import node_tools


class Browser:
    def __init__(self, program: str, home: str) -> None:
        path = shutil.which(program) or program
        self.process = subprocess.Popen(
            [node_tools.node(), node_tools.HERE / "drive_page.js", path],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8",
            env={**os.environ, "HOME": home})

    def close(self) -> None:
        self.process.communicate()

    def __getattr__(self, action: str) -> Callable[..., Any]:
        def ask(*words: object) -> Any:
            assert self.process.stdin and self.process.stdout
            print(json.dumps([action, *words], default=str), file=self.process.stdin, flush=True)
            answer = json.loads(self.process.stdout.readline() or '{"error": "the browser died"}')
            if "error" in answer:
                raise AssertionError(f"{action}{words}: {answer['error']}")
            return answer["value"]
        return ask

    def texts(self, selector: str) -> list[str]:
        return [row[0] for row in self.rows(selector, "")]

    def text(self, selector: str) -> str:
        return self.texts(selector)[0]

    def address(self) -> str:
        return str(self.evaluate("location.hash"))

    def open_all(self, selector: str) -> None:
        """Opens every row that stands for more, within what the selector finds."""
        self.evaluate(f"for (let more; (more = document.querySelector('{selector} .more'));) "
                      "more.click()")
