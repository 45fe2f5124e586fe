"""OProfile's commands, and its JIT library."""

import os
import platform
import re

import support
from support import BUILD, ROOT, Case, program, share_tolerance


def rows(text, pattern):
    """The name and the count of each line that has the pattern between them."""
    return {name: int(count) for count, name in re.findall(rf"(?m)^ *(\d+) +{pattern}", text)}


class Commands(Case):
    method = "auto"

    def setUp(self):
        super().setUp()
        self.hotwait("oprofile", "--link", "bin")

    def op(self, name, *words, **options):
        return self.run_command(self.dir / "bin" / name, *words, **options)

    def test_record_and_report_in_each_layout(self):
        self.op("operf", "-g", program("tree.c"), "150")
        images = self.op("opreport").stdout
        self.assertIn("  samples|      %|\n------------------\n", images)
        self.assertEqual(next(iter(rows(images, r"[\d.]+ (\S+)$"))), "tree")

        symbols = rows(self.op("opreport", "-l", "./tree").stdout, r"[\d.]+ +tree +(\S+)$")
        total = sum(symbols.values())
        self.assertAlmostEqual(symbols["hot60"] / total, 0.6, delta=share_tolerance(0.6, total))

        entries = self.op("opreport", "--callgraph").stdout.split("-" * 79 + "\n")
        names = [line[:2].isspace() * "  " + " ".join(line.split()[3:])
                 for line in entries[1].splitlines()]
        self.assertEqual(names[:3], ["  level20", "hot60", "  hot60 [self]"])

    def test_the_other_readers(self):
        support.require("objdump")
        self.op("operf", "--session-dir", "kept", program("tree.c"), "300")
        session = ("--session-dir", "kept")
        annotated = self.op("opannotate", "--source", *session).stdout
        self.assertRegex(annotated, r"(?s)hot60 in tree.*hot30 in tree")
        self.op("opgprof", *session, program("tree.c"))
        self.assertEqual((self.dir / "gmon.out").read_bytes()[:4], b"gmon")
        self.op("oparchive", *session, "-o", "packed")
        self.op("opimport", "-a", "abi", "-o", "copy.data", *self.dir.glob("kept/current/*"))
        self.assertEqual(self.op("opreport", "archive:packed").stdout,
                         self.op("opreport", *session).stdout)
        self.assertIn("hot60", self.hotwait("report", "--stdio", "-i", "copy.data").stdout)

    def test_a_run_replaces_the_last_unless_it_appends(self):
        def wall_ns(folder):
            return self.json("report", "--dir", f"oprofile_data/{folder}")["recording"]["wall_ns"]

        self.op("operf", "sleep", "0.01")
        first = wall_ns("current")
        self.op("operf", "--append", "sleep", "0.01")
        both = wall_ns("current")
        self.assertGreater(both, first)
        self.op("operf", "./missing", status=127)
        self.assertEqual(wall_ns("current"), both)
        self.op("operf", "true")
        third = wall_ns("current")
        self.assertEqual(wall_ns("previous"), both)
        self.op("opreport", "session:previous")
        self.op("operf", "true")
        self.assertEqual(wall_ns("previous"), third)

    def test_counting_and_listing(self):
        if refusal := support.method_refusal("perf", False):
            self.skipTest(refusal)
        self.assertRegex(self.op("ocount", "-b", "-e", "page-faults", "true").stderr,
                         r"\d+,.*page-faults")
        self.assertIn("page-faults", self.op("ophelp").stdout)

    def test_what_we_lack_is_refused_by_name(self):
        for words, name in [(["opreport", "--xml"], "--xml"), (["operf", "-Z", "true"], "-Z"),
                            (["opreport", "unit-mask:0"], "unit-mask:"),
                            (["opcontrol", "--xen=x"], "--xen")]:
            self.assertIn(f"{name} is not provided", self.op(*words, status=2).stderr)


def agent_program(source):
    library = BUILD / "lib" / "opagent"
    return program(source, f"-I{ROOT}/include", f"-L{library}", "-lopagent",
                   f"-Wl,-rpath,{library}")


class AgentAlone(Case):
    def test_each_child_of_a_busy_process_gets_a_file(self):
        self.run_command(agent_program("agent_fork.c"), env={"JITDUMPDIR": str(self.dir)})
        self.assertEqual(len(list(self.dir.glob("jit-*.dump"))), 11)


class Agent(Case):
    method = "perf"

    def test_two_functions_at_one_address_keep_their_names_and_lines(self):
        if platform.machine() != "x86_64":
            self.skipTest("the test's generated code is for x86-64")
        self.record(agent_program("agent_jit.c"), env={**os.environ, "JITDUMPDIR": str(self.dir)})
        stacks = self.folded("--weight", "samples")
        first, second = stacks.under("main", "run", "first"), stacks.under("main", "run", "second")
        self.assertGreater(second, first)
        self.assertGreater(first, 0.1 * stacks.total())
        answer = self.json("annotate", "second")
        self.assertEqual([(each["file"], each["line"]) for each in answer["lines"]],
                         [("script.toy", 20)])
        self.assertIn("dec", " ".join(each["text"] for each in answer["instructions"]))
