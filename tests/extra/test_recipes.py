"""The commands of docs/recipes.md, as typed."""

import os
import re
import shutil

import support
from support import BUILD, ROOT, Case

# What each recipe must show, beyond running without an error.
ANSWERS = {
    "Where does the CPU time go?": "parse_row",
    "It is over in a few milliseconds": "loading",
    "It is slow, but the CPU is idle": "Critical path",
    "Which lock, and who holds it?": "mutex cache_lock",
    "It is already running": "parse_row",
    "How many page faults, cache misses or instructions?": "page-faults",
    "Did my change help?": "faster",
    "In a container, or without permission for perf events": "parse_row",
    "JavaScript, Java or Python": "whole stacks",
    "All the time": "parse_row",
}


class Recipes(Case):
    method = "perf"

    def test_each(self):
        text = (ROOT / "docs" / "recipes.md").read_text()
        recipes = dict(re.findall(r"(?ms)^## ([^\n]+)\n\n```sh\n(.*?)^```", text))
        self.assertEqual(recipes.keys(), ANSWERS.keys())
        shutil.copy(BUILD / "examples" / "cache", self.dir / "program")
        environment = {**os.environ, "PATH": f"{support.scratch()}:{os.environ['PATH']}"}
        support.hotwait_path()
        for title, script in recipes.items():
            with self.subTest(title):
                support.require(*re.findall(r"\bnode\b", script))
                done = self.run_command("sh", "-ec", script + "wait", env=environment)
                self.assertIn(ANSWERS[title], done.stdout + done.stderr)

    def test_the_links_between_pages_lead_somewhere(self):
        for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
            for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
                self.assertTrue((page.parent / target).exists(), f"{page.name}: {target}")
