"""report, script and the summary, on real recordings."""

import os
import re
import shutil
import subprocess
import unittest

import support


class Recorded(support.Case):
    """Tests that share one recording of tree.c, which each finds as hotwait.data."""

    method = "auto"
    recording = None

    def setUp(self):
        super().setUp()
        if Recorded.recording is None:
            self.record("-q", "-F", 4000, support.program("tree.c"), 300)
            Recorded.recording = (self.dir / "hotwait.data").read_bytes()
        (self.dir / "hotwait.data").write_bytes(Recorded.recording)


class Report(Recorded):
    def test_rows_are_the_functions_that_hold_the_code(self):
        report = self.json("report")
        rows = {row["symbol"]: row for row in report["rows"]}
        samples = sum(rows[name]["samples"] for name in ("hot60", "hot30", "hot10"))
        for name, share in (("hot60", 0.6), ("hot30", 0.3), ("hot10", 0.1)):
            self.assertAlmostEqual(rows[name]["samples"] / samples, share,
                                   delta=support.share_tolerance(share, samples, 0.03))
        self.assertEqual(rows["spin"]["self"], 0)
        self.assertGreater(rows["main"]["total"], rows["hot60"]["self"])
        self.assertEqual(sum(row["samples"] for row in report["rows"]),
                         report["recording"]["samples"])

    def test_json_has_the_documented_fields(self):
        report = self.json("report", "--sort", "pid,tid,cpu,srcline,event,reason")
        self.assertEqual(report["schema"], 1)
        self.assertLessEqual({"capture", "arch", "wall_ns", "running_ns", "runnable_ns",
                              "blocked_ns", "samples", "lost", "truncated"},
                             set(report["recording"]))
        self.assertEqual(report["events"][0]["samples"], report["recording"]["samples"])
        self.assertEqual(list(report["rows"][0]), ["pid", "tid", "cpu", "srcline", "event",
                                                   "reason", "samples", "self", "total"])
        self.assertRegex(report["rows"][0]["srcline"], r"^common\.h:\d+$")

    def test_what_was_not_measured_is_null(self):
        self.record("-q", "--no-waits", "true")
        self.assertIsNone(self.json("report")["recording"]["blocked_ns"])
        self.assertIn("not measured", self.hotwait("report", "--view", "wait").stderr)

    def test_text_reads_like_perf(self):
        text = self.hotwait("report", "--stdio").stdout
        self.assertRegex(text, r"(?m)^ +[\d.]+% .* m?s .* tree +tree +\[\.\] hot60$")
        self.assertRegex(text, r"hot60\n +level20\n +level19\n")
        self.assertNotIn("\033", text)
        limited = self.hotwait("report", "-g", "none", "--percent-limit", "45").stdout
        self.assertEqual(re.findall(r"\[\.\] (\w+)", limited), ["hot60"])

    def test_two_halves_make_the_whole(self):
        report = self.json("report")
        middle = report["recording"]["wall_ns"] / 2e9
        halves = [sum(row["samples"] for row in self.json("report", "--time", half)["rows"])
                  for half in (f",{middle:.6f}", f"{middle:.6f},")]
        self.assertEqual(sum(halves), report["recording"]["samples"])

    def test_script_has_every_sample_in_order(self):
        text = self.hotwait("script").stdout
        times = [float(time) for time in re.findall(r"(?m)^\S.* (\d+\.\d{6}): +\d+ \S+: $", text)]
        self.assertEqual(len(times), self.json("report")["recording"]["samples"])
        self.assertEqual(times, sorted(times))
        self.assertRegex(text, r"\t +[0-9a-f]+ hot60\+0x[0-9a-f]+ \(/.*/tree\)\n")

    def test_the_summary_can_be_seen_again(self):
        self.assertRegex(self.hotwait("report", "--summary").stdout,
                         r"(?s)thread time .*RUNNING.*% ±\d.* hot60 +tree\.c:\d+")


class Input(Recorded):
    def refusal(self, *words, status=1):
        done = self.hotwait("report", *words, status=status)
        self.assertEqual(done.stdout, "")
        self.assertLessEqual(len(done.stderr.splitlines()), 2)
        return done.stderr

    def test_standard_input(self):
        piped = self.hotwait("report", "--json", "-i", "-", input=self.recording, text=False)
        self.assertEqual(piped.stdout.decode(), self.hotwait("report", "--json").stdout)

    def test_files_that_are_no_recording(self):
        (self.dir / "empty").touch()
        (self.dir / "foreign").write_text("This is some other file altogether.\n")
        self.assertIn("No such file", self.refusal("-i", "missing"))
        self.assertIn("it is empty", self.refusal("-i", "empty"))
        self.assertIn("foreign", self.refusal("-i", "foreign"))
        (self.dir / "hotwait.data").unlink()
        self.assertIn("hotwait PROGRAM", self.refusal())

    def test_a_cut_file_opens_and_says_so(self):
        (self.dir / "cut").write_bytes(self.recording[:-3])
        self.assertIn("incomplete-file", self.finding_ids("-i", "cut"))

    def test_a_filter_that_can_match_nothing_is_pointed_out(self):
        self.assertIn("no thread is called 'nobody'",
                      self.hotwait("report", "--comm", "nobody").stderr)
        done = self.hotwait("report", "--summary", "--time", "9000,")
        self.assertIn("the recording ends after", done.stderr)
        self.assertIn("The filters leave 0 of", done.stdout)

    def test_perfs_spellings_and_a_comma_in_a_name(self):
        rows = self.json("report", "--symbol", "hot60,hot10", "--dso", "tree")["rows"]
        for words in (("--symbols", "hot60,hot10", "--dsos", "tree", "--comms", "tree"),
                      ("-S", "hot60,hot10", "-d", "tree", "-c", "tree")):
            self.assertEqual(self.json("report", *words)["rows"], rows)
        shutil.copy(support.program("tree.c"), self.dir / "a,b")
        self.record("-q", "./a,b", 30)
        rows = self.json("report", "--comm", r"a\,b", "--sort", "comm")["rows"]
        self.assertEqual([row["comm"] for row in rows], ["a,b"])

    def test_help_fails_as_any_command_does(self):
        self.assertIn("no command", self.hotwait("help", "reprot", status=2).stderr)
        self.run_command("sh", "-c", f"{support.hotwait_path()} --version > /dev/full", status=1)
        self.assertIn("--dir", self.hotwait("diff", "--dir", ".", status=2).stderr)

    def test_wrong_usage(self):
        self.assertIn("--stdio, --summary", self.refusal("--s", status=2))
        for words in (("--sort", "nonsense"), ("--view", "all"), ("-g", "tree"), ("extra",),
                      ("--time", "2,1"), ("--time", "1"), ("--percent-limit", "x"),
                      ("--json", "--open")):
            with self.subTest(words):
                self.refusal(*words, status=2)
        self.assertIn("-i hotwait.data", self.refusal("hotwait.data", status=2))

    @unittest.skipUnless(support.IS_ROOT, "only root can give a file away")
    def test_another_users_file_needs_force(self):
        shutil.chown(self.dir / "hotwait.data", support.NOBODY)
        self.assertIn("-f", self.refusal())
        self.hotwait("report", "-f")

    def test_a_closed_pipe_ends_quietly(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        for command in ("report", "script"):
            done = self.hotwait(command, status=None, capture_output=False, stdout=writer,
                                stderr=subprocess.PIPE)
            self.assertEqual(done.stderr, "")
