"""The main job: record a program, and say where its CPU time went."""

import os
import shutil
import signal
import subprocess
import sys
import unittest

import support
from support import PROGRAMS, Case, program, share_tolerance, wait_until


class KnownAnswers:
    def assert_share(self, part, whole, expected, samples):
        self.assertAlmostEqual(part / whole, expected,
                               delta=share_tolerance(expected, samples, floor=0.03))

    def test_a_known_split_under_a_deep_chain(self):
        self.record(program("tree.c"), "500")
        stacks = self.folded("--weight", "samples")
        hot = {share: stacks.under("main", "level1", "level20", f"hot{share}")
               for share in (60, 30, 10)}
        for share, count in hot.items():
            self.assert_share(count, sum(hot.values()), share / 100, sum(hot.values()))
        self.assertGreater(sum(hot.values()), 0.95 * stacks.total())
        self.assertGreaterEqual(stacks.whole_share(), 0.99)

    def test_a_loop_that_takes_one_sampling_period(self):
        share = float(self.record(program("lockstep.c"), "999", "1").stdout)
        stacks = self.folded()
        early, late = stacks.under("main", "early"), stacks.under("main", "late")
        self.assert_share(early, early + late, share, self.folded("--weight", "samples").total())

    def test_stacks_pass_through_the_c_library(self):
        self.record(program("splits.c"), "callbacks")
        stacks = self.folded("--weight", "samples")
        sorting = stacks.under("main", "while_sorting")
        both = sorting + stacks.under("main", "while_searching")
        self.assert_share(sorting, both, 0.75, both)
        self.assertGreaterEqual(stacks.whole_share(), 0.99)

    def test_each_side_of_fork_and_exec_has_its_own_names(self):
        second = shutil.copy(program("splits.c"), self.dir / "second")
        self.record("--repeat", "10", program("splits.c"), "exec", second)
        stacks = self.folded("--weight", "samples")
        parts = [stacks.under("splits", "main", "in_parent"),
                 stacks.under("splits", "main", "before_exec"),
                 stacks.under("second", "main", "after_exec")]
        for count, share in zip(parts, (3 / 7, 1 / 7, 3 / 7)):
            self.assert_share(count, sum(parts), share, sum(parts))
        self.assertEqual(stacks.under("after_exec"), parts[2])
        self.assertGreaterEqual(stacks.whole_share(), 0.99)

    def test_attaching_sees_what_already_runs_and_leaves_it_running(self):
        target = self.start(program("tree.c"), "1000000")
        self.record("-p", target.pid, "--duration", "0.4")
        self.assertIsNone(target.poll())
        stacks = self.folded("--weight", "samples")
        self.assertGreater(stacks.under("main", "level20"), 0.9 * stacks.total())


class Perf(KnownAnswers, Case):
    method = "perf"


class PerfUnprivileged(KnownAnswers, Case):
    method = "perf"
    unprivileged = True


class Bpf(KnownAnswers, Case):
    method = "bpf"


class Programs(Case):
    method = "perf"

    def assert_whole_and_named(self, *names):
        stacks = self.folded("--weight", "samples")
        self.assertGreaterEqual(stacks.whole_share(), 0.97)
        self.assertLess(stacks.under("[unknown]"), 0.02 * stacks.total())
        for name in names:
            self.assertGreater(stacks.under(name), 0, name)

    def test_a_compiler(self):
        support.require("g++")
        self.record("g++", "-O2", "-DCOUNT=1", "-c", PROGRAMS / "heavy.cpp")
        self.assert_whole_and_named("cc1plus", "toplev::main")

    def test_an_interpreter(self):
        self.record(sys.executable, PROGRAMS / "script.py", "80")
        self.assert_whole_and_named("fib")

    def test_a_pipeline(self):
        done = self.record("sh", "-c", "seq 300000 | sort -r | gzip | gzip -d | wc -l")
        self.assertEqual(done.stdout, "300000\n")
        self.assert_whole_and_named("sort", "gzip")

    def test_frame_pointers_alone(self):
        flags = ("-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer")
        self.record("--call-graph", "fp", program("tree.c", *flags), "200")
        stacks = self.folded()
        self.assertGreater(stacks.under("main", "level1", "level19"), 0.85 * stacks.total())
        self.assertGreater(stacks.whole_share(), 0.9)

    def test_no_stacks(self):
        self.record("--call-graph", "none", program("tree.c"), "100")
        stacks = self.folded("--no-inline")
        self.assertEqual({len(stack) for stack in stacks}, {2})
        self.assertGreater(stacks.at("hot60"), stacks.at("hot10"))

    def test_the_report_outlives_the_binary(self):
        binary = shutil.copy(program("tree.c"), self.dir)
        self.record(binary, "100")
        words = ("report", "--stdio", "--sort", "symbol,srcline")
        before = self.hotwait(*words).stdout
        os.remove(binary)
        self.assertEqual(self.hotwait(*words).stdout, before)
        self.assertRegex(before, r"hot60 +common\.h:\d+")

    def test_a_short_program_is_refused_a_verdict_until_it_is_repeated(self):
        done = self.record(program("short.c"))
        self.assertIn("--repeat auto", done.stderr)
        self.assertIn("too-few-samples", self.finding_ids())
        done = self.record("--repeat", "auto", "-F", "4000", program("short.c"))
        self.assertIn("under main", done.stderr)
        self.assertNotIn("too-few-samples", self.finding_ids())
        self.assertGreater(self.folded().under("main", "brief"), 0)


class Behaviour(Case):
    method = "perf"

    def test_input_output_and_status_pass_through(self):
        done = self.record("-q", "sh", "-c", "cat; echo oops >&2; exit 7", input="text", status=7)
        self.assertEqual((done.stdout, done.stderr), ("text", "oops\n"))
        self.record("-q", "sh", "-c", "kill -USR1 $$", status=-signal.SIGUSR1)

    def test_the_file_is_private_and_the_previous_one_is_kept(self):
        self.record("true")
        first = (self.dir / "hotwait.data").read_bytes()
        self.record("true")
        self.assertEqual((self.dir / "hotwait.data.old").read_bytes(), first)
        self.assertEqual((self.dir / "hotwait.data").stat().st_mode & 0o777, 0o600)
        self.assertEqual(sorted(os.listdir(self.dir)), ["hotwait.data", "hotwait.data.old"])

    @unittest.skipUnless(support.IS_ROOT, "only root can give a link away")
    def test_another_users_link_to_a_device_is_not_followed(self):
        link = self.dir / "hotwait.data"
        link.symlink_to("/dev/null")
        os.lchown(link, support.NOBODY, support.NOBODY)
        self.record("true")
        self.assertFalse(link.is_symlink())

    def test_a_mistyped_command_is_guessed(self):
        self.assertIn("did you mean hotwait report?", self.hotwait("reprot", status=127).stderr)

    def test_bad_requests_get_one_error_and_cost_nothing(self):
        (self.dir / "hotwait.data").write_text("precious")
        (self.dir / "plain").write_text("")
        for words, status, complaint in [
            (["./absent"], 127, "absent"),
            (["true --version"], 127, "sh -c"),
            (["./plain"], 126, "plain"),
            (["--calgraph", "fp", "true"], 125, "--call-graph"),
            (["-F", "0", "true"], 125, "above 0"),
            (["-o", "nowhere/x", "true"], 125, "nowhere/x"),
            (["-o", "/dev/full", "true"], 125, "No space left"),
            (["-p", "4194305"], 125, "4194305"),
            ([], 125, "nothing to record"),
        ]:
            with self.subTest(words):
                done = self.record(*words, status=status)
                self.assertIn(complaint, done.stderr)
                self.assertLessEqual(len(done.stderr.splitlines()), 2)
                self.assertEqual((self.dir / "hotwait.data").read_text(), "precious")
                self.assertEqual(sorted(os.listdir(self.dir)), ["hotwait.data", "plain"])

    def test_files_that_are_no_recording_are_named_as_such(self):
        for content, complaint in [(b"", "empty"), (b"#!/bin/sh\ntrue\n", "not a"),
                                   (b"\x89HOTWAIT\1", "cut off")]:
            (self.dir / "hotwait.data").write_bytes(content)
            self.assertIn(complaint, self.hotwait("report", status=1).stderr)

    def test_reruns_rewind_their_input_and_stop_when_the_status_changes(self):
        (self.dir / "input").write_text("line\n")
        script = "cat | tee -a log; test $(wc -l < log) -lt 3"
        with open(self.dir / "input") as source:
            done = self.record("--repeat", "9", "sh", "-c", script, stdin=source, status=1)
        self.assertEqual(done.stdout, "line\n")
        self.assertEqual((self.dir / "log").read_text(), "line\n" * 3)
        self.assertIn("run 3 exited with status 1", done.stderr)

    def test_a_duration_ends_the_program(self):
        self.record("--duration", "0.2", "sleep", "600")
        self.assertGreaterEqual(self.json("report")["recording"]["wall_ns"], 2e8)

    def start_recorder(self, seconds):
        """A recorder of a busy program, once its file has that many seconds; and the target."""
        script = f"echo $$; exec {program('tree.c')} 1000000"
        recorder = self.start(*self.record_words("sh", "-c", script), start_new_session=True,
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        target = os.pidfd_open(int(recorder.stdout.readline()))
        self.addCleanup(os.close, target)
        wait_until((self.dir / "hotwait.data").exists, "the file")
        wait_until(lambda: self.json("report")["recording"]["wall_ns"] >= seconds * 1e9, "a flush")
        return recorder, target

    def test_ctrl_c_ends_the_program_and_completes_the_recording(self):
        recorder, _ = self.start_recorder(0)
        os.killpg(recorder.pid, signal.SIGINT)
        self.assertEqual(recorder.wait(60), -signal.SIGINT)
        self.assertIn("Saved hotwait.data", recorder.stderr.read())
        self.assertNotIn("incomplete-file", self.finding_ids())

    def test_the_target_and_the_file_survive_the_recorder(self):
        recorder, target = self.start_recorder(0.9)
        wait_until(lambda: self.folded().under("main", "hot60"), "a sample with its names")
        recorder.kill()
        recorder.wait()
        signal.pidfd_send_signal(target, signal.SIGKILL)  # fails if it has gone
        self.assertIn("incomplete-file", self.finding_ids())
        self.assertGreater(self.folded().under("main", "hot60"), 0)
