"""--heap with other allocators and languages, and on real programs beside heaptrack."""

import ctypes.util
import unittest

from heap_checks import FORMS, INTERVAL, MIB, HeapCase
from support import PROGRAMS, program, require

SQL = """create table t(a, b);
with recursive c(x) as (select 1 union all select x + 1 from c where x < 100000)
insert into t select x, printf('%0200d', x * 7919 % 100003) from c;
create index i on t(b); select count(*), max(b) from t;""".replace("\n", " ")


def link_with(name):
    if not (library := ctypes.util.find_library(name)):
        raise unittest.SkipTest(f"{name} is not installed")
    return "-Wl,--no-as-needed", f"-l:{library}"


class Allocators(HeapCase):
    def check(self, name):
        self.check_forms(program("heap.c", *link_with(name)))
        self.check_operators(*link_with(name))

    def test_jemalloc(self):
        self.check("jemalloc")

    def test_jemallocs_own_functions_are_seen_however_they_are_bound(self):
        plugin = program("heap_plugin.cpp", "-shared", "-fPIC", "-DJEMALLOC")
        for binding in ("-Wl,-z,lazy", "-Wl,-z,now", "-no-pie"):
            host = program("heap_host.c", binding, *link_with("jemalloc"))
            self.assertEqual(self.heap(host, plugin).stdout, "jemalloc\n4\n")
            self.assertEqual(self.sites("allocated"), {"by_host": 3, "by_plugin": 4})
            self.assertEqual(self.sites("leaked"), {"by_host": 1})

    def test_a_plugin_may_bring_jemalloc(self):
        plugin = program("heap_plugin.cpp", "-shared", "-fPIC", "-DJEMALLOC",
                         *link_with("jemalloc"))
        # jemalloc has more thread-local data than glibc sets aside for plugins.
        room = "GLIBC_TUNABLES=glibc.rtld.optional_static_tls=16384"
        self.assertEqual(self.heap("env", room, program("heap_host.c"), plugin).stdout,
                         "no jemalloc\n4\n")

    def test_tcmalloc(self):
        self.check("tcmalloc_minimal")

    def test_mimalloc(self):
        self.check_forms(program("heap.c", *link_with("mimalloc")))

    def test_a_program_with_address_sanitizer_runs(self):
        self.heap("env", "LSAN_OPTIONS=detect_leaks=0", program("heap.c", "-fsanitize=address"),
                  "endless")
        self.assertEqual(self.sites("leaked"), {"by_memalign": FORMS["by_memalign"]})


class Languages(HeapCase):
    def test_rust(self):
        require("rustc")
        self.run_command("rustc", "-O", "-g", PROGRAMS / "heap.rs")
        self.heap("./heap")
        self.assertEqual(self.sites("allocated"), {"by_forgetting": 3, "by_growing": 5})
        self.assertEqual(self.sites("leaked"), {"by_forgetting": 3})

    def test_go_is_said_to_be_unseen(self):
        require("go")
        self.assertIn("Go keeps a heap of its own", self.heap("go", "version").stderr)
        self.assertIn("heap-not-seen", self.finding_ids())

    def test_javascript_objects_have_a_row(self):
        require("node")
        script = "a = new Array(8e6).fill(1.5); setTimeout(() => a.length, 500)"
        self.heap("node", "-e", script)
        self.assertIn("heap-not-seen", self.finding_ids())
        self.assertGreater(self.folded("--view", "peak").under("[heap not seen: JavaScript]"), 55e6)

    def test_python_objects_go_to_their_lines(self):
        self.assertEqual(self.heap("/usr/bin/python3", PROGRAMS / "heap.py").stdout, "done\n")
        leaked = self.folded("--view", "leaked")
        # The list holds a pointer to each.
        self.assert_estimate(leaked.under("keep_small"), 200_000 * 108)
        self.assertAlmostEqual(leaked.under("keep_large") / MIB, 30, places=2)
        self.assertLessEqual(leaked.under("drop_small"), INTERVAL)
        self.assert_estimate(self.folded("--view", "allocated").under("drop_small"), 400_000 * 230)
        top = self.json("report", "--view", "leaked", "--sort", "srcline")["rows"][0]
        self.assertEqual(top["srcline"], "heap.py:12")

    def test_the_shim_is_no_part_of_the_program(self):
        self.heap("/usr/bin/python3", PROGRAMS / "heap.py")
        for view in "wall", "allocated":
            rows = self.json("report", "--view", view, "--children", "--frames", "all")["rows"]
            self.assertEqual([row for row in rows if "shim" in row["dso"]], [])
        # It waits for the recorder as the interpreter starts.
        self.assertGreater(self.folded("--view", "wall").at("[recording]"), 0)


class BesideHeaptrack(HeapCase):
    def test_sqlite_has_the_same_peak(self):
        require("sqlite3", "heaptrack", "heaptrack_print")
        command = ("sqlite3", ":memory:", SQL)
        self.assertEqual(self.heap(*command).stdout, self.run_command(*command).stdout)
        self.assertRegex(self.hotwait("report", "--summary").stdout, r"sqlite3Malloc <- \w")
        self.run_command("heaptrack", "-o", "theirs", *command)
        self.run_command("heaptrack_print", "--flamegraph-cost-type", "peak", "-F", "folded",
                         "-f", *self.dir.glob("theirs.*"))
        theirs = (self.dir / "folded").read_text().splitlines()
        ours = self.folded("--view", "peak")
        truth = sum(int(line.rsplit(" ", 1)[1]) for line in theirs if ";sqlite3Malloc;" in line)
        self.assertGreater(truth, 40e6)
        self.assert_estimate(ours.under("sqlite3Malloc"), truth)
