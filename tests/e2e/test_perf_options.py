"""perf's command lines for recording and counting, and what each of them does."""

import json
import os
import re
import shlex
from pathlib import Path

import counting
import support
from support import program

PAGES, STRIDE = 100, 65536  # of steered.c
CONTROL = "--control fifo:ctl,ack"
FAULTS = "-e page-faults -c 1 --call-graph none"


class PerfWords(support.Case):
    def setUp(self):
        counting.need_events(self)
        super().setUp()
        os.mkfifo(self.dir / "ctl")
        os.mkfifo(self.dir / "ack")

    def do(self, line, *more, **options):
        """The perf method starts fastest, so it records unless the line names another."""
        words = shlex.split(line.replace("record ", "record --capture perf ", 1))
        return self.hotwait(*words, *more, **options)

    def samples_by(self, key, *words):
        rows = self.json("report", "--sort", key, *words)["rows"]
        return {row[key]: row["samples"] for row in rows if row["samples"]}

    def needs_hardware(self, line, lack):
        """Runs it, and says if it worked. Else it must have named what is missing."""
        done = self.do(line, program("chain.c"), 30, status=None)
        if done.returncode:
            self.assertIn(lack, done.stderr)
        return not done.returncode


class Record(PerfWords):
    def test_the_highest_rate(self):
        self.do("record --capture auto -F max -g -- true")
        highest = int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text())
        self.assertEqual(self.do("evlist -F").stdout, f"cpu-clock: sample_freq={highest}\n")

    def test_options_for_what_is_there_anyway(self):
        self.do("record -F 99 -m 256 -z -k CLOCK_MONOTONIC -B -N --no-buildid-cache --no-bpf-event "
                "-s -T -P --sample-cpu --no-waits --switch-events -v --off-cpu -- sleep 0.05")
        self.assertEqual(self.do("evlist -F").stdout, "cpu-clock: sample_freq=99\n")
        self.assertRegex(self.do("script --view wait").stdout,
                         r"sleep +\d+ \[\d+\] +[\d.]+: +\d+ offcpu-time: ")

    def test_a_size_for_the_rings(self):
        if not support.IS_ROOT:
            self.skipTest("the limit on locked memory may shrink the rings")
        self.do("record --call-graph none -m 512K -- sh -c",
                "grep perf_event /proc/$PPID/maps > maps")
        sizes = [int(end, 16) - int(start, 16) for start, end in
                 re.findall(r"(?m)^(\w+)-(\w+)", (self.dir / "maps").read_text())]
        self.assertIn(512 * 1024 + os.sysconf("SC_PAGESIZE"), sizes)

    def test_user_space_alone(self):
        self.do("record --capture auto --all-user -e cpu-clock -- "
                "dd if=/dev/zero of=/dev/null bs=1 count=200k")
        by_dso = self.samples_by("dso")
        self.assertTrue(by_dso)
        self.assertNotIn("[kernel.kallsyms]", by_dso)

    def test_a_delay(self):
        self.do(f"record -D 100 {CONTROL} {FAULTS} --", program("steered.c"), "ctl", "ack", 100)
        self.assertEqual(self.samples_by("symbol")["measured"], PAGES)
        self.assertEqual(self.samples_by("symbol", "--time", "0,0.1"), {})

    def test_a_program_steers_the_recording(self):
        self.do(f"record -D -1 {CONTROL} {FAULTS} --", program("steered.c"), "ctl", "ack")
        faults = self.samples_by("symbol")
        self.assertEqual([faults.get(name) for name in ("before", "measured", "after")],
                         [None, PAGES, None])

    def test_time_that_was_left_out_is_in_no_total(self):
        for method in "bpf", "perf", "timer":
            if support.method_refusal(method, False):
                continue
            with self.subTest(method):
                self.do(f"record --capture {method} -D -1 {CONTROL} --", program("steered.c"),
                        "ctl", "ack")
                stacks = self.folded()
                self.assertEqual(stacks.under("before") + stacks.under("after"), 0)
                # Another phase would add 80 ms, and a reading may lag by a tick.
                running = float(re.search(r"TOTAL: +\| +([\d.]+)",
                                          self.do("sched latency").stdout)[1])
                self.assertTrue(10 <= running < 90, running)

    def test_control_by_descriptor_stops_the_recording(self):
        reading, writing = os.pipe()
        os.write(writing, b"snapshot\nstop\n")
        os.close(writing)
        done = self.do(f"record --control fd:{reading} -- sleep 600", pass_fds=[reading])
        os.close(reading)
        self.assertIn("'snapshot' was not done", done.stderr)

    def test_to_standard_output(self):
        done = self.do("record -q -o - -- echo hello", text=False)
        self.assertIn(b"hello\n", done.stderr)
        header = self.do("report -i - --header-only", input=done.stdout, text=False).stdout
        self.assertIn(b"# cmdline : echo hello\n", header)

    def test_stacks_for_one_event_and_not_another(self):
        self.do("record --capture auto -e cpu-clock/call-graph=dwarf,freq=99/ "
                "-e page-faults/call-graph=no/ --", program("chain.c"), 100)
        clock, faults = self.do("evlist -F").stdout.splitlines()
        self.assertTrue(clock.endswith("sample_freq=99"), clock)
        self.assertGreater(self.folded().under("main", "level_1"), 0)
        stacks = self.folded("--no-inline", "-e", faults.split(": ")[0])
        self.assertEqual({len(stack) for stack in stacks}, {2})

    def test_data_addresses(self):
        done = self.do("record --capture auto -q -d -e page-faults -c 1 --call-graph fp --",
                       program("steered.c"))
        touched = {int(done.stdout, 16) + page * STRIDE for page in range(PAGES)}
        by_address = self.samples_by("daddr", "--symbol", "measured")
        self.assertEqual({int(address, 16) for address in by_address}, touched)
        table = self.do("mem report --stdio").stdout
        self.assertRegex(table, rf"\[\.\] measured +steered +{min(touched):#x} ")

    def test_loads(self):
        if self.needs_hardware("mem -t load record --", "mem-loads"):
            self.assertRegex(self.do("mem report --stdio").stdout, "L1.* hit")

    def test_branches(self):
        if self.needs_hardware("record -b --", "branch records are not available"):
            self.assertRegex(self.do("script -F brstack").stdout, r"0x\w+/0x\w+/[MP-]/")
        if self.needs_hardware("record --call-graph lbr --", "branch records are not available"):
            self.assertGreater(self.folded().under("level_1", "level_2"), 0)

    def test_the_scheduler(self):
        done = self.do("sched record -- sh -c", "sleep 0.05; :")
        self.assertIn("-a adds the rest of the system", done.stderr)
        self.assertRegex(self.do("sched latency").stdout,
                         r"sleep:\d+ +\| +[\d.]+ ms \| +[1-9]\d* \| avg: +[\d.]+ ms \| max:")
        waits = re.findall(r"\] +sleep\[\d+\] +([\d.]+)", self.do("sched timehist").stdout)
        self.assertGreaterEqual(max(map(float, waits)), 49)

    def test_a_wait_names_its_call_and_its_resource(self):
        # Each answer shows that the recorder has had a turn while cat was waiting.
        pings = "for i in 1 2 3 4; do sleep 0.05; echo ping >ctl; head -c5 ack >/dev/null; done"
        self.do(f"record {CONTROL} -- sh -c", f"({pings}) | cat")
        self.assertRegex(self.do("script --view wait --comm cat").stdout,
                         r"offcpu-time: pipe syscall=\w+ resource=.+\n")


class Stat(PerfWords):
    def test_each_run_is_listed(self):
        report = self.do("stat -B --table -r 3 -- sleep 0.01").stderr
        runs = re.findall(r"(?m)^ +([\d.]+) \(([-+][\d.]+)\)$", report)
        self.assertEqual([float(seconds) >= 0.01 for seconds, _ in runs], [True] * 3)
        self.assertAlmostEqual(sum(float(apart) for _, apart in runs), 0, places=4)

    def test_times_alone_until_a_timeout(self):
        done = self.do("stat --null -D 10 --timeout 100 --log-fd 1 -- sleep 600")
        self.assertRegex(done.stdout, r"^\nsleep 600: [\d.]+ \w+ elapsed\n+$")

    def test_commands_around_each_run(self):
        self.do("stat -r 2 --pre 'echo a >>log' --post 'echo c >>log' -- sh -c 'echo b >>log'")
        self.assertEqual((self.dir / "log").read_text().split(), list("abcabc"))
        self.assertIn("--pre ended with status 1", self.do("stat --pre false true",
                                                           status=125).stderr)

    def test_a_number_of_intervals(self):
        result = counting.stat(self, "-I", 20, "--interval-count", 2, "sleep", 600)
        self.assertEqual(len(result["intervals"]), 2)

    def test_a_program_steers_the_counters(self):
        for delay, words in ("-1", []), ("50", [50]):
            result = counting.stat(self, "-D", delay, *CONTROL.split(), "-e", "page-faults:u",
                                   program("steered.c"), "ctl", "ack", *words)
            faults = counting.values(result)["page-faults:u"]
            # A program that is slow to start has its first phase after the delay.
            self.assertTrue(PAGES <= faults < (3 if words else 1.2) * PAGES, faults)

    def test_a_metric_is_the_ratio_of_its_counts(self):
        result = counting.stat(self, "-M", "page_faults_per_second,IPC", "true")
        counts, (rate, ipc) = counting.values(result), result["metrics"]
        self.assertAlmostEqual(rate["value"] * counts["task-clock"] / counts["page-faults"] / 1e9,
                               1, places=3)
        if counts["cycles"]:
            self.assertAlmostEqual(ipc["value"], counts["instructions"] / counts["cycles"], 3)
        else:
            self.assertIsNone(ipc["value"])
            self.assertIn("it needs instructions: ", ipc["reason"])

    def test_topdown(self):
        metrics = counting.stat(self, "--topdown", "true")["metrics"]
        self.assertEqual(len(metrics), 4)
        if metrics[0]["value"] is None:
            self.assertIn("topdown-", metrics[0]["reason"])
        else:
            self.assertAlmostEqual(sum(metric["value"] for metric in metrics), 100, delta=2)

    def test_a_summary_of_system_calls(self):
        counting.need_tracepoints(self, "raw_syscalls:sys_enter")
        done = self.do("trace -s -- dd if=/dev/zero of=/dev/null count=77 status=none")
        self.assertRegex(done.stderr, r"\n +write +77 ")


class Words(support.Case):
    method = "perf"

    def link(self):
        (self.dir / "perf").symlink_to(support.hotwait_path())
        return self.dir / "perf"

    def test_version(self):
        self.assertEqual(self.hotwait("version").stdout, self.hotwait("--version").stdout)
        self.assertRegex(self.run_command(self.link(), "--version").stdout, r"^perf version \d")

    def test_what_is_lacking_is_refused_with_the_nearest_thing(self):
        for line, status, words in [("record --overwrite true", 125, "--overwrite.*daemon"),
                                    ("record -k realtime true", 125, "CLOCK_MONOTONIC"),
                                    ("record -D -1 true", 125, "needs --control"),
                                    ("record --capture timer -d true", 125, "--capture perf"),
                                    ("stat --per-core true", 125, "-A gives"),
                                    ("stat -M nonsense true", 125, "IPC"),
                                    ("trace true", 125, "add -s"),
                                    ("script -F ip,insn", 2, "'insn' is none of"),
                                    ("report -b", 2, "brstack"),
                                    ("sched map", 2, "latency"),
                                    ("c2c record", None, "lacks perf's command 'c2c'")]:
            with self.subTest(line):
                self.assertRegex(self.hotwait(*line.split(), status=status).stderr,
                                 f"(?s){words}")

    def test_a_program_may_have_the_name_of_a_command(self):
        (self.dir / "version").symlink_to("/bin/echo")
        environment = {**os.environ, "PATH": f"{self.dir}:{os.environ['PATH']}"}
        self.assertEqual(self.record("--", "version", "ran", env=environment).stdout, "ran\n")

    def test_the_calls_of_cargo_flamegraph(self):
        perf = self.link()
        self.run_command(perf, "--help")
        self.run_command(perf, "record", "-F", 997, "--call-graph", "dwarf,64000", "-g",
                         program("chain.c"))
        self.assertTrue((self.dir / "perf.data").exists())
        self.record("true")
        script = self.run_command(perf, "script", "--force", "--no-inline").stdout
        samples = re.findall(r"(?m)^chain +\d+ .*: +\d+ cpu-clock: \n((?:\t +\w+ .+ \(.+\)\n|"
                             r"\t\w+ .+ \(.+\)\n)+)\n", script)
        rows = json.loads(self.run_command(perf, "report", "--json").stdout)["rows"]
        self.assertEqual(len(samples), sum(row["samples"] for row in rows))
        self.assertRegex("".join(samples), r"level_1\+.*\n.* main\+")
        self.run_command(perf, "true", status=2)
        counts = self.run_command(perf, "--no-pager", "stat", "sleep", 0.02).stderr
        self.assertGreaterEqual(float(re.search(r"([\d.]+) seconds time elapsed", counts)[1]), 0.02)
        self.assertIn("use -x", self.run_command(perf, "stat", "-j", "true", status=125).stderr)
