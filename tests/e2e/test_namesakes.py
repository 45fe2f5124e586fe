"""Two functions with one name are two functions, and one function in many pieces is one."""

import collections
import functools
import gzip
import os
import re
import subprocess

import support
from stacks import StackCase

SOURCE = support.PROGRAMS / "namesakes.cpp"
OVERLOADS = ["parse(char const*)", "parse(int)"]
HELPERS = [f"helper (namesakes.cpp:{number})"
           for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
           if line == "static NOINLINE void helper()"]


@functools.cache
def namesakes(*flags):
    other = support.program("namesakes.cpp", "-c", "-DOTHER_UNIT", *flags)
    return support.program("namesakes.cpp", other, *flags)


class Namesakes(StackCase):
    def symbols(self, *words):
        return [row["symbol"] for row in self.json("report", *words)["rows"]]

    def check_rows(self):
        self.profile(namesakes(), inline=True)
        rows = collections.Counter(self.symbols())
        for name in *OVERLOADS, *HELPERS, "inlined_in_both", "copied_into_both", "split_in_two":
            self.assertEqual(rows[name], 1, f"{name} in {list(rows)}")
        self.assertIn(".cold", subprocess.check_output(["nm", namesakes()], text=True))
        self.assert_whole("main", "other_unit", HELPERS[0])
        self.assert_whole("main", HELPERS[1])
        self.through("other_unit", "inlined_in_both")


class Outputs(Namesakes):
    method = "timer"

    def test_every_output_tells_them_apart(self):
        os.environ["PHASE_STOPS"] = "40"  # enough samples for the summary to show shares
        self.check_rows()
        texts = {"table": self.hotwait("report", "--stdio", "-g", "none").stdout,
                 "summary": self.hotwait("report", "--summary", "-S", "parse,helper").stdout,
                 "script": self.hotwait("script").stdout,
                 "annotate": self.hotwait("annotate", "--percent-limit", "1").stdout}
        for name in "svg", "callgrind", "speedscope", "firefox":
            texts[name] = self.hotwait("export", "--format", name).stdout
        pprof = self.hotwait("export", "--format", "pprof", text=False).stdout
        texts["pprof"] = gzip.decompress(pprof).decode(errors="replace")
        for output, text in texts.items():
            for name in OVERLOADS + HELPERS:
                self.assertTrue(name in text, f"{output} lacks {name}")

        self.assertCountEqual(self.symbols("--symbol", "parse"), OVERLOADS)
        self.assertCountEqual(self.symbols("--symbol", "helper"), HELPERS)
        for name in OVERLOADS + HELPERS:
            self.assertEqual(self.symbols("--symbol", name), [name])
            self.assertIn(name, self.hotwait("annotate", "--stdio", name).stdout)
        self.assertIn("parse(", self.hotwait("annotate", "--stdio", "parse").stdout)

    def test_without_debug_information(self):
        self.run_command("strip", "--strip-debug", "-o", "no_files", namesakes())
        for path, unit in (namesakes("-g0"), "namesakes.cpp"), ("./no_files", "static"):
            with self.subTest(unit):
                self.profile(path)
                names = self.symbols()
                helpers = [name for name in names if re.fullmatch(rf"helper \({unit}#\d+\)", name)]
                self.assertEqual(len(helpers), 2, names)
                self.assertLessEqual({*OVERLOADS, "split_in_two"}, set(names))

    def test_diff_pairs_them_across_builds(self):
        """The new build has other lines, and calls only one `parse`, which so keeps its name."""
        self.record("-q", "-o", "old.data", namesakes())
        self.record("-q", "-o", "new.data", namesakes("-DMOVED", "-DFEWER"))
        self.assertEqual(self.symbols("-i", "new.data", "--symbol", "parse"), ["parse"])
        diff = self.json("diff", "--view", "cpu", "old.data", "new.data")
        sides = {row["symbol"]: (row["old_ns"] > 0, row["new_ns"] > 0) for row in diff["rows"]
                 if row["symbol"].startswith(("parse", "helper"))}
        self.assertEqual(sides, {"parse(int)": (True, True), "parse(char const*)": (True, False),
                                 "helper (namesakes.cpp) #1": (True, True),
                                 "helper (namesakes.cpp) #2": (True, True)})

    def test_folded_code_is_marked_and_answers_to_each_name(self):
        support.require("ld.gold")
        self.profile(namesakes("-ffunction-sections", "-fuse-ld=gold", "-Wl,--icf=all"))
        for name in "helper", "parse":
            (row,) = self.symbols("--symbol", name)
            self.assertRegex(row, r"^\w+ \(or \S.* or \d more\)$")


class Bpf(Namesakes):
    method = "bpf"
    test_rows = Namesakes.check_rows


class Perf(Bpf):
    method = "perf"
    unprivileged = True
