"""The rates of false alarms and of finds are in tests/analysis/test_change.c and bench/verdicts.py.

A verdict is a matter of chance, so these tests assert one only where no load can sway it.
"""

import json
import shutil
import signal

import exports
import support

FULL_RED = "#f2704f"


def by_name(entries, key):
    return {entry[key]: entry for entry in entries}


class Diff(exports.InventedCase):
    def test_a_recording_is_no_different_from_itself(self):
        self.invent()
        result = self.json("diff", "--fail-above", "0", "hotwait.data", "hotwait.data")
        self.assertEqual((result["verdict"], result["change"]), ("no-change", 0))
        self.assertLess(result["interval"][0], 0)
        self.assertEqual({row["verdict"] for row in result["rows"]}, {"no-change"})
        self.assertIn("single run", result["notes"][0])

    def test_rows_are_the_self_times_of_the_report(self):
        self.invent(1, 2000, "hotwait.data.old")
        self.invent(2, 3000)
        rows = self.json("diff", "--view", "cpu")["rows"]
        for field, name in ("old_ns", "hotwait.data.old"), ("new_ns", "hotwait.data"):
            self.assertEqual(sum(row[field] for row in rows), self.total("-i", name))
            self.assertEqual(by_name(rows, "symbol")["work10"][field],
                             self.total("-i", name, "--symbol", "work10"))
        self.assertEqual(sum(row["new_ns"] for row in self.json("diff")["rows"]),
                         self.total("--view", "wall"))

    def test_the_limit_fails_only_a_larger_slowdown(self):
        self.invent(1, 2000, "old")
        self.invent(1, 4000, "new")
        done = self.hotwait("diff", "old", "new", "--fail-above", "50", "-o", "out", status=3)
        self.assertIn("above the limit of 50%", done.stderr)
        self.assertIn("SLOWER: wall time", (self.dir / "out").read_text())
        self.hotwait("diff", "old", "new", "--fail-above", "200")
        self.assertIn("FASTER", self.hotwait("diff", "new", "old", "--fail-above", "0").stdout)

    def test_names_stay_text(self):
        self.invent()
        text = self.hotwait("diff", "--all", "--svg", "d.svg", *["hotwait.data"] * 2).stdout
        self.assertIn("right to left", text)
        self.assertNotRegex(text, exports.CONTROLS)
        frames = exports.svg_frames((self.dir / "d.svg").read_bytes())
        self.assertIn("quote\"'`\\&amp;]]>", [frame[0] for frame in frames])
        self.assertEqual(len({frame[3] for frame in frames}), 1)

    def test_functions_match_in_a_renamed_and_rebuilt_binary(self):
        shutil.copy(support.program("thirds.c", "-no-pie"), self.dir / "renamed")
        self.record("-q", "-o", "old", support.program("thirds.c"), 200)
        self.record("-q", "-o", "new", "./renamed", 200, 1500, 300)
        result = self.json("diff", "old", "new", "--svg", "d.svg")
        rows = by_name(result["rows"], "symbol")
        self.assertEqual(rows["second"]["verdict"], "slower")
        self.assertGreater(min(rows["first"]["old_ns"], rows["first"]["new_ns"]), 0)
        self.assertNotIn("spin", rows)
        waits = [row for row in result["rows"] if row["waiting_share"] > 0.5]
        self.assertIn("nap", [row["caller"] for row in waits])
        self.assertIn(("second", FULL_RED), [(name, colour) for name, _, _, colour in
                                             exports.svg_frames((self.dir / "d.svg").read_bytes())])

    def test_a_command_that_only_says_how_long_to_record_gets_no_verdict(self):
        busy = self.start("sh", "-c", "while :; do :; done")
        self.record("-q", "-p", busy.pid, "sleep", 0.2)
        self.assertEqual(self.json("diff", "hotwait.data", "hotwait.data")["measure"], "cpu")

    def test_wrong_usage(self):
        self.hotwait("diff", "one", status=2)
        self.assertIn("missing", self.hotwait("diff", "missing", "too", status=1).stderr)


class Compare(support.Case):
    def compare(self, *words, **options):
        done = self.hotwait("compare", "--json", "-o", "result", *words, **options)
        return json.loads((self.dir / "result").read_text()), done

    def test_more_work_is_found_in_its_function(self):
        thirds = support.program("thirds.c")
        result, _ = self.compare("-r", 16, "--by", "cpu", "--fail-above", 100,
                                 f"{thirds} 20", f"{thirds} 20 1500", status=3)
        self.assertEqual((result["verdict"], result["measure"]), ("slower", "cpu"))
        self.assertLess(result["interval"][0], result["change"])
        self.assertLess(result["change"], result["interval"][1])
        self.assertEqual(by_name(result["rows"], "symbol")["second"]["verdict"], "slower")
        self.assertEqual(result["new"]["recorded_runs"], 16)

    def test_memory_is_the_commands_own_and_no_missing_counter_is_zero(self):
        copy = "dd if=/dev/zero of=/dev/null count=1 status=none bs="
        result, _ = self.compare("-r", 5, "--no-functions", copy + "1M", copy + "200M")
        measures = by_name(result["measures"], "name")
        self.assertEqual(measures["peak-memory"]["verdict"], "slower")
        self.assertAlmostEqual(measures["peak-memory"]["new"], 200 << 20, delta=20 << 20)
        self.assertTrue(measures["instructions"]["old"] or measures["instructions"]["reason"])

    def test_events_are_counted_by_the_rules_of_stat(self):
        result, _ = self.compare("-r", 3, "--no-functions", "-e", "cs:u,migrations:u",
                                 "sleep 0.001", "sleep 0.002")
        measures = by_name(result["measures"], "name")
        self.assertGreater(measures["cs:u"]["new"], 0)
        self.assertIsNone(measures["migrations:u"]["new"])

    def test_runs_alternate_after_a_warm_up_and_only_the_first_are_heard(self):
        (self.dir / "input").write_text("x")
        with open(self.dir / "input") as stdin:
            _, done = self.compare("-r", 4, "--no-functions", "tr x a | tee -a order",
                                   "tr x b | tee -a order", stdin=stdin)
        self.assertEqual(done.stdout, "ab")
        self.assertRegex((self.dir / "order").read_text(), "^ab(abba|baab){2}$")

    def test_a_failing_command_is_not_called_faster(self):
        self.assertIn("--any-status", self.hotwait("compare", "true", "false", status=1).stderr)
        self.compare("-r", 3, "--no-functions", "--any-status", "true", "false")
        self.assertIn("nonesuch", self.hotwait("compare", "true", "nonesuch", status=1).stderr)

    def test_a_gate_does_not_pass_two_failures(self):
        words = "-r", 3, "--no-functions", "--fail-above", 1e6, "false", "false"
        self.assertIn("both commands", self.hotwait("compare", *words, status=1).stderr)
        self.hotwait("compare", "--any-status", *words)

    def test_a_change_of_status_ends_the_runs(self):
        result, done = self.compare("-r", 50, "true", "echo >> log; test $(wc -l < log) -lt 6")
        self.assertEqual(result["old"]["runs"], 4)
        self.assertIn("exited with status 1", done.stderr)

    def test_an_interrupt_reports_the_runs_so_far(self):
        # From the command itself, the signal would be meant for hotwait's parent.
        interrupt = 'echo >> log; test $(wc -l < log) -lt 6 || sh -c "kill -TERM $PPID"; true'
        result, _ = self.compare("-r", 50, "true", interrupt, status=-signal.SIGTERM)
        self.assertEqual(result["old"]["runs"], 4)
        self.assertIn("The runs ended early.", result["notes"])

    def test_nothing_runs_after_a_wrong_request(self):
        for status, *words in ([2, "touch ran"], [2, "touch ran", " "],
                               [2, "--by", "joy", "touch ran", "true"],
                               [2, "-r", "1", "touch ran", "true"],
                               [1, "-o", "no/such/file", "touch ran", "true"]):
            self.hotwait("compare", *words, status=status)
        self.assertFalse((self.dir / "ran").exists())
