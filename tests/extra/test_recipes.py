"""The manual's commands, as typed. tests/guests/test_recipes.py has those that need a guest."""

import os
import re
import shutil
from pathlib import Path

import manual
import support
from support import BUILD, ROOT, Case

# What each block must show, beyond running without an error.
ANSWERS = [
    ("Record", r"mutex cache_lock +in lookup cache\.c:40"),
    ("Follow the finding", r"sleep in flush_cache cache\.c:56 <- main"),
    ("Look at the running time", r"cache\.c:2[67] "),
    ("With or without root", "Recordings will use the"),
    ("Where does the CPU time go?", "(?s)RUNNING.*parse_row"),
    ("It is over in a few milliseconds", "(?s)START TO EXIT.*loading"),
    ("It is slow, but the CPU is idle", "(?s)mutex.*Critical path"),
    ("Which file, which stage, which source?", r"disk write \S*/zeros "),
    ("Which file, which stage, which source?", r"COMMANDS.*\n.*% +gzip "),
    ("Which file, which stage, which source?", r"COMMANDS.*\n.*% +cc1plus slow\.cc"),
    ("Which lock, and who holds it?", "mutex cache_lock: "),
    ("A few requests are slow", r"(?s)stalled.*keysCommand.*stretches between waits"),
    ("It is already running", "parse_row|cache_lock"),
    ("Where does the memory go?", r"(?s)remember_request \(leak\.c:12\).*100\.0% +1\.05 GB"),
    ("How many page faults, cache misses or instructions?", r"\d+ +page-faults"),
    ("Did my change help?", "FASTER"),
    ("In a container", "cache_lock"),
    ("JavaScript, Java or Python", r"fib +app\.js"),
    ("JavaScript, Java or Python", r"Main\.fib"),
    ("All the time", "parse_row"),
]

FIB = "fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }"
FILES = {
    "Makefile": "all: quick.o slow.o\n",
    "quick.cc": "int quick;\n",
    "slow.cc": "#include <map>\n#include <iostream>\nstd::map<int, std::string> slow;\n",
    "app.js": f"function {FIB} fib(40)",
    "Main.java": f"class Main {{ static int {FIB.replace('(n)', '(int n)')}"
                 "public static void main(String[] words) { fib(43); } }",
}


class Recipes(Case):
    method = "perf"

    def setUp(self):
        super().setUp()
        shutil.copy(BUILD / "examples" / "cache", self.dir / "program")
        (self.dir / "examples").symlink_to(ROOT / "examples")
        for name, text in FILES.items():
            (self.dir / name).write_text(text)

    def run_block(self, script):
        support.require(*re.findall(r"^(?:hotwait )?(node|java|redis-server) ", script))
        if " java " in script:
            support.require("javac")
            self.run_command("javac", "Main.java")
        path = f"{Path(support.hotwait_path()).parent}:{os.environ['PATH']}"
        done = self.run_command("sh", "-ec", script + "wait", env={**os.environ, "PATH": path})
        return done.stderr + done.stdout

    def test_each(self):
        scripts = manual.scripts(manual.HERE)
        self.assertEqual([title for title, _ in scripts], [title for title, _ in ANSWERS])
        for (title, script), (_, answer) in zip(scripts, ANSWERS):
            with self.subTest(title):
                self.assertRegex(self.run_block(script), answer)


class Pages(Case):
    pages = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

    def test_every_block_has_a_place_to_run(self):
        self.assertEqual({place for _, place, _ in manual.blocks()},
                         {manual.HERE, manual.ROOT_OF_A_SYSTEM, manual.BOARD, manual.DESK,
                          *manual.SERVERS})

    def test_links_lead_to_a_file_and_a_heading(self):
        for page in self.pages:
            for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
                target = page.parent / path if path else page
                self.assertTrue(target.exists(), f"{page.name}: {path}")
                if anchor:
                    headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                    anchors = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                    self.assertIn(anchor, anchors, page.name)

    def test_the_readme_leads_to_every_page(self):
        for page in self.pages[1:]:
            self.assertIn(f"(docs/{page.name})", self.pages[0].read_text())
