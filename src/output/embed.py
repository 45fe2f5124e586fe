#!/usr/bin/env python3
"""Writes web sources as C strings.

embed.py page OUTPUT FILES...   joins them into one document, and parts it where its data goes
embed.py text OUTPUT FILES...   keeps each as it is: a.js becomes a_js
"""

import base64
import graphlib
import hashlib
import re
import sys
from pathlib import Path

# The only forms of import and export that the page's modules may use.
IMPORT = re.compile(r'^import (\{[^}]*\}) from "\./([\w.-]+)";$', re.MULTILINE)
EXPORT = re.compile(r"^export ((?:async function|function|class|const) (\w+))", re.MULTILINE)


def bundle(modules: dict[str, str]) -> str:
    """One script in which each module keeps a scope of its own, and follows those it imports."""
    needs = {name: [found[1] for found in IMPORT.findall(text)] for name, text in modules.items()}
    parts = ["const modules = {};"]
    for name in graphlib.TopologicalSorter(needs).static_order():
        exports = ", ".join(found[1] for found in EXPORT.findall(modules[name]))
        body = EXPORT.sub(r"\1", IMPORT.sub(r'const \1 = modules["\2"];', modules[name]))
        parts.append(f'{{\n{body}modules["{name}"] = {{ {exports} }};\n}}')
    return "\n".join(parts)


def source_hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def assemble(files: dict[str, str]) -> str:
    style = "".join(text for name, text in files.items() if name.endswith(".css"))
    script = bundle({name: text for name, text in files.items() if name.endswith(".js")})
    policy = (f"default-src 'none'; script-src {source_hash(script)}; "
              f"style-src {source_hash(style)}; img-src data:; base-uri 'none'; "
              "form-action 'none'; require-trusted-types-for 'script'")
    parts = {"POLICY": policy, "STYLE": style, "SCRIPT": script}
    return re.sub("@(POLICY|STYLE|SCRIPT)@", lambda match: parts[match[1]], files["index.html"])


def c_string(name: str, text: str) -> str:
    literals = ("".join(f"\\{byte:03o}" for byte in line)
                for line in text.encode().splitlines(keepends=True))
    return f"static const char {name}[] =\n" + "\n".join(f'"{row}"' for row in literals) + ";\n"


def main(mode: str, output: str, *paths: str) -> None:
    texts = {Path(path).name: Path(path).read_text(encoding="utf-8") for path in paths}
    if mode == "page":
        before, after = assemble(texts).split("@DATA@\n")
        texts = {"page_before_data": before, "page_after_data": after}
    Path(output).write_text("".join(c_string(name.replace(".", "_"), text)
                                    for name, text in texts.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
