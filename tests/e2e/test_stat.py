"""hotwait stat and hotwait list, on programs whose counts are known."""

import csv
import json
import os
import shutil
import signal
import subprocess
import time

import support
from counting import by_name, need_events, need_tracepoints, stat, values
from support import Case, program

# Starting a program takes a few page faults more or fewer, as its addresses fall.
FAULT_NOISE = 25


def work():
    return program("known_work.c", "-no-pie")


class Counting(Case):
    def setUp(self):
        super().setUp()
        need_events(self)

    def test_page_faults_follow_the_pages_touched(self):
        none, many = (values(stat(self, "-e", "page-faults", work(), "touch", pages))
                      for pages in (0, 2000))
        self.assertAlmostEqual(many["page-faults"] - none["page-faults"], 2000, delta=FAULT_NOISE)

    def test_every_default_counter_has_a_value_or_a_reason(self):
        result = stat(self, "-d", "true")
        self.assertEqual(result["schema"], 1)
        self.assertGreater(result["wall_ns"], 0)
        self.assertLessEqual({"task-clock", "context-switches", "cpu-migrations", "page-faults",
                              "cycles", "instructions", "branch-misses", "LLC-loads"},
                             set(values(result)))
        for counter in result["counters"]:
            self.assertEqual(counter["value"] is None, bool(counter.get("reason")), counter)
        self.assertGreater(values(result)["task-clock"], 0)

    def test_context_switches_are_counted_whatever_the_privilege(self):
        for event in ("context-switches", "cs:u"):
            self.assertGreaterEqual(values(stat(self, "-e", event, work(), "nap", 10))[event], 9)

    def test_migrations_are_never_a_meaningless_zero(self):
        counter = stat(self, "-e", "cpu-migrations:u", "true")["counters"][0]
        self.assertIsNone(counter["value"])
        self.assertIn("kernel", counter["reason"])

    def test_children_count_unless_left_out(self):
        words = ("-e", "faults", "sh", "-c", f"{work()} touch 3000; true")
        self.assertGreater(values(stat(self, *words))["faults"], 3000)
        self.assertLess(values(stat(self, "-i", *words))["faults"], 1000)

    def test_each_thread_gets_its_own_counts(self):
        result = stat(self, "--per-thread", "-e", "faults", work(), "threads", 500)
        if not result["threads"]:
            self.skipTest("this kernel does not report the counts of threads as they end")
        threads = by_name(result["threads"], "comm")
        self.assertEqual(set(threads), {"known_work", "a", "bb", "ccc"})
        for name in ("a", "bb", "ccc"):
            self.assertAlmostEqual(values(threads[name])["faults"], 500 * len(name),
                                   delta=FAULT_NOISE)
        self.assertEqual(sum(values(thread)["faults"] for thread in threads.values()),
                         values(result)["faults"])

    def test_intervals_add_up_to_the_total(self):
        result = stat(self, "-I", 10, "-e", "faults", "sh", "-c", "sleep 0.1; ls /")
        self.assertEqual(result["intervals"][-1]["end_ns"], result["wall_ns"])
        self.assertEqual(sum(values(interval)["faults"] for interval in result["intervals"]),
                         values(result)["faults"])

    def test_a_running_process_is_counted_until_it_ends(self):
        child = self.start("sh", "-c", f"read go; {work()} touch 2000", stdin=subprocess.PIPE)
        watcher = self.start(support.hotwait_path(), "stat", "-x,", "-I", 10, "-e", "faults",
                             "-p", child.pid, stderr=subprocess.PIPE)
        lines = [watcher.stderr.readline()]
        child.communicate("\n")
        lines += watcher.stderr
        self.assertEqual(watcher.wait(), 0)
        self.assertGreater(sum(int(row[1]) for row in csv.reader(lines)), 2000)

    def test_the_threads_of_a_running_process_are_told_apart(self):
        child = self.start("cat", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        child.stdin.write("\n")
        child.stdin.flush()
        child.stdout.readline()
        result = stat(self, "--per-thread", "-p", child.pid, "true")
        self.assertEqual([(thread["tid"], thread["comm"]) for thread in result["threads"]],
                         [(child.pid, "cat")])

    def test_a_breakpoint_counts_each_write(self):
        support.require("nm")
        symbols = self.run_command("nm", work()).stdout.splitlines()
        address = next(line.split()[0] for line in symbols if line.endswith(" watched"))
        counter = stat(self, "-e", f"mem:0x{address}/4:w:u", work(), "write", 123)["counters"][0]
        if counter["value"] is None:
            self.skipTest(counter["reason"])
        self.assertEqual(counter["value"], 123)


class CountingUnprivileged(Counting):
    unprivileged = True


class Running(Case):
    def test_the_status_and_the_streams_are_the_programs(self):
        done = self.hotwait("stat", "sh", "-c", "cat; exit 7", input="text", status=7)
        self.assertEqual(done.stdout, "text")
        self.assertIn("task-clock", done.stderr)
        self.hotwait("stat", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
        self.hotwait("stat", "no-such-program", status=127)
        self.hotwait("stat", self.dir, status=126)

    def test_the_environment_has_one_size_whatever_the_numbers_in_it(self):
        count = f"{support.hotwait_path()} stat -e task-clock sh -c 'env | wc -c'"
        taken = " ".join(f"{fd}<&0" for fd in range(3, 20))
        few, many = self.run_command("bash", "-c", f"{count}; {count} {taken}; :").stdout.split()
        self.assertEqual(few, many)

    def test_a_signal_is_passed_on_and_the_counts_still_come(self):
        watcher = self.start(support.hotwait_path(), "stat", "sh", "-c", "echo; exec sleep 60",
                             stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        watcher.stdout.readline()
        watcher.terminate()
        self.assertIn("elapsed", watcher.communicate()[1])
        self.assertEqual(watcher.returncode, -signal.SIGTERM)

    def test_the_status_comes_through_a_closed_pipe(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        for form in ("--json", "-x,"):
            self.hotwait("stat", form, "sh", "-c", "exit 7", status=7, capture_output=False,
                         stdout=writer, stderr=writer)

    def test_intervals_reach_their_file_at_once_and_may_be_appended(self):
        words = ("stat", "-x,", "-e", "task-clock", "-o", "counts")
        self.hotwait(*words, "-I", 10, "sh", "-c", "until [ -s counts ]; do sleep 0.01; done")
        before = (self.dir / "counts").read_text()
        self.hotwait(*words, "--append", "true")
        self.assertRegex((self.dir / "counts").read_text().removeprefix(before),
                         r"\A[^\n]*task-clock[^\n]*\n\Z")
        self.assertTrue((self.dir / "counts").read_text().startswith(before))

    def test_the_duration_ends_the_program(self):
        began = time.monotonic()
        self.assertGreaterEqual(stat(self, "--duration", "50ms", "sleep", 100)["wall_ns"], 50e6)
        self.assertLess(time.monotonic() - began, 100)

    def test_repeats_give_a_spread_and_one_output(self):
        done = self.hotwait("stat", "-r", 4, "-j", "-o", "out", "sh", "-c", "echo >>runs; echo hi")
        self.assertEqual(done.stdout, "hi\n")
        self.assertEqual((self.dir / "runs").read_text(), "\n" * 4)
        result = json.loads((self.dir / "out").read_text())
        self.assertEqual(result["runs"], 4)
        self.assertGreater(result["counters"][0]["standard_error"], 0)

    def test_repeats_stop_when_the_status_changes(self):
        done = self.hotwait("stat", "-r", 5, "mkdir", "once", status=1)
        self.assertIn("run 2 exited with status 1", done.stderr)

    def test_separated_values_have_perfs_columns(self):
        words = ("stat", "-x;", "-o", "out", "--append", "-e", "task-clock,cs/name=a;b/", "true")
        self.hotwait(*words)
        self.hotwait(*words)
        rows = list(csv.reader((self.dir / "out").read_text().splitlines(), delimiter=";"))
        self.assertEqual([row[1:3] for row in rows], [["msec", "task-clock"], ["", "a;b"]] * 2)
        self.assertEqual({len(row) for row in rows}, {7})

    def test_mistakes_are_named_before_anything_runs(self):
        for words, message in (
            (["-e", "page-fautls"], "page-faults"),
            (["-e", "{cs,faults"], "closing }"),
            (["-e", "cs:z"], "modifier"),
            (["-A"], "-a or -C"),
            (["-r", "2", "-I", "10"], "one run"),
            (["--json", "-x,"], "two formats"),
            (["--syscall", "raed"], "read"),
            (["-p", "2147483647"], "2147483647"),
            (["-o", "missing/out"], "missing/out"),
        ):
            with self.subTest(words):
                done = self.hotwait("stat", *words, "touch", "ran", status=125)
                self.assertIn(message, done.stderr)
                self.assertFalse((self.dir / "ran").exists())


class SystemCalls(Case):
    def setUp(self):
        super().setUp()
        need_tracepoints(self, "raw_syscalls:sys_enter")
        if tuple(map(int, os.uname().release.split(".")[:2])) < (6, 12):
            self.skipTest("this kernel would count on whole CPUs, which only the guest tests do")

    def test_the_calls_of_all_threads_are_counted(self):
        result = stat(self, "--syscall", "read,reboot,exit_group,*nanosleep", "-e", "task-clock",
                      work(), "threads", 300)
        calls = by_name(result["syscalls"])
        self.assertEqual(set(calls), {"read", "reboot", "exit_group"})
        self.assertIn(calls["read"]["calls"] - 900, range(5))  # the dynamic linker reads too
        self.assertGreater(calls["read"]["counters"][0]["baseline"], 0)
        self.assertEqual(calls["reboot"]["calls"], 0)
        self.assertEqual((calls["exit_group"]["calls"], calls["exit_group"]["time_ns"]), (1, None))

    def test_a_call_that_blocks_takes_time_but_no_cpu(self):
        nap = stat(self, "--syscall", "*nanosleep*", work(), "nap", 20)["syscalls"][0]
        self.assertEqual(nap["calls"], 20)
        self.assertGreater(nap["time_ns"], 20 * 1.9e6)
        self.assertGreaterEqual(values(nap)["context-switches"], 15)
        self.assertLess(values(nap)["task-clock"], nap["time_ns"])

    def test_a_running_process_and_its_new_children_are_counted(self):
        child = self.start("sh", "-c", f"read go; {work()} nap 7; true", stdin=subprocess.PIPE)
        watcher = self.start(support.hotwait_path(), "stat", "-x,", "-I", 10, "-p", child.pid,
                             "--syscall", "*nanosleep*", stderr=subprocess.PIPE)
        watcher.stderr.readline()
        child.communicate("\n")
        calls = [row[2] for row in csv.reader(watcher.stderr)
                 if "nanosleep" in row[1] and row[4] == "calls"]
        self.assertEqual((watcher.wait(), calls), (0, ["7"]))


class WithoutPrivilege(Case):
    unprivileged = True

    def test_system_calls_point_to_the_library(self):
        if self.json("list", "raw_syscalls:*")["events"]:
            self.skipTest("ordinary users may trace here")
        done = self.hotwait("stat", "--syscall", "read", "true", status=125)
        self.assertIn("libhotwait", done.stderr)


class AgainstPerf(Case):
    def test_deterministic_counts_agree(self):
        support.require("perf", "unshare")
        events = ["syscalls:sys_enter_read", "syscalls:sys_enter_mmap"]
        need_tracepoints(self, *events)
        words = ["-e", ",".join([*events, "page-faults"]), work(), "threads", 400]
        # perf mounts tracefs and leaves it, so it gets a mount namespace of its own.
        done = self.run_command("unshare", "-m", shutil.which("perf"), "stat", "-x,", *words,
                                status=None)
        if done.returncode:
            self.skipTest(f"perf does not run here: {done.stderr.strip()}")
        theirs = {row[2]: int(row[0]) for row in csv.reader(done.stderr.splitlines())}
        ours = values(stat(self, *words))
        for event in events:
            self.assertEqual(ours[event], theirs[event], event)
        self.assertAlmostEqual(ours["page-faults"], theirs["page-faults"], delta=FAULT_NOISE)


class Listing(Case):
    def test_what_is_listed_opens(self):
        need_events(self)
        names = [event["name"] for event in self.json("list", "hardware", "software")["events"]]
        self.assertIn("page-faults", names)
        for counter in stat(self, "--exact", "-e", ",".join(names), "true")["counters"]:
            self.assertIsNotNone(counter["value"], counter)

    def test_a_word_finds_names_and_descriptions(self):
        found = by_name(self.json("list", "--all", "MISPREDICTED", "dtlb-load-*")["events"])
        self.assertLessEqual({"branch-misses", "dTLB-load-misses"}, set(found))
        self.assertNotIn("cycles", found)
        self.assertIn("no event matches", self.hotwait("list", "zzzz", status=1).stderr)

    def test_a_tracepoint_shows_its_fields(self):
        need_tracepoints(self, "sched:sched_switch")
        self.assertIn("prev_pid", self.hotwait("list", "sched:sched_switch").stdout)
