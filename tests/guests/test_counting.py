"""stat, libhotwait and overhead where there is a PMU, and where the whole system may be watched."""

import dataclasses
import shutil

import images
import qemu
from guest_support import GuestCase, support

from counting import by_name, counted_flags, document, figures, stat, values

NEVER = "sched:sched_kthread_stop"


def least(count):
    """On armhf, interrupts add an instruction to about one short run in fifteen."""
    return min(count() for _ in range(5))


class CountingCase(GuestCase):
    """An instruction that faults is counted twice, so each run must meet the same page faults."""

    sysctls = {"kernel.perf_event_paranoid": 2, "kernel.randomize_va_space": 0}

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.build = images.cross_build(cls.board.arch, "lib/libhotwait.a", "examples/read_cost",
                                       "examples/many_threads")

    def program(self, source, *flags):
        """From memory: in the shared folder, what is read ahead depends on the host's speed."""
        path = super().program(source, *flags)
        self.guest.output(f"test -e /{path.name} || cp {path} /")
        return f"/{path.name}"

    def work(self):
        return self.program("known_work.c", "-static")

    def counted(self):
        return self.program("counted.c", *counted_flags(self.build))

    def example(self, name):
        return shutil.copy(self.build / "examples" / name, self.dir)


class WithPmu:
    """What holds on both ARM boards, whose cycles are their instructions."""

    def library_counts(self, event, *more):
        done = self.run_command(self.counted(), "instructions", 100000, event, *more)
        return figures(done.stdout)

    def check_library(self, direct, *more):
        for event in ("instructions:u", "instructions"):
            seen = self.library_counts(event, *more)
            self.assertEqual(seen["direct"], direct)
            self.assertGreater(seen["cost"], 0)
            self.assertEqual((seen["empty"], seen["loop"]), (0, 200001), event)
            self.assertAlmostEqual(seen["per_call"], 201, delta=0.1)

    def test_stat_counts_a_loop_exactly(self):
        def count(turns):
            words = "-e", "instructions:u", self.work(), "loop", turns
            return least(lambda: values(stat(self, *words))["instructions:u"])
        self.assertEqual(count("1000001") - count("0000001"), 2000000)

    def test_the_library_counts_a_loop_exactly(self):
        self.check_library(False, "by-syscall")

    def test_a_region_counts_a_loop_exactly(self):
        self.unprivileged = True
        words = "-e", "instructions", self.counted(), "region-loop", 100000
        count = least(lambda: values(stat(self, *words)["regions"][0])["instructions"])
        self.assertEqual(count, 200001)

    def twelve(self):
        return ",".join(f"instructions/name=i{number}/u" for number in range(12))

    def test_twelve_multiplexed_events_scale_within_a_percent(self):
        turns = 200_000_000
        for counter in stat(self, "-e", self.twelve(), self.work(), "loop", turns)["counters"]:
            self.assertLess(counter["running_share"], 0.7)
            self.assertAlmostEqual(counter["value"] / (2 * turns), 1, delta=0.01)

    def test_exact_gives_a_short_program_every_counter(self):
        words = ("-e", self.twelve(), self.work(), "loop", 1000)
        self.assertIn("use --exact", self.hotwait("stat", *words).stderr)
        result = stat(self, "--exact", *words)
        self.assertGreater(result["runs"], 1)
        self.assertEqual({counter["running_share"] for counter in result["counters"]}, {1})
        counts = values(result).values()
        self.assertLessEqual(max(counts) - min(counts), 2)  # see least()

    def read_call(self, size):
        return stat(self, "--syscall", "read", self.work(), "read", 300, size)["syscalls"][0]

    def test_a_read_has_cycles_and_instructions_per_call(self):
        small, large = self.read_call(1), self.read_call(65536)
        self.assertEqual((small["calls"], large["calls"]), (300, 300))
        for event in ("cycles", "instructions"):
            one, many = (by_name(call["counters"], "event")[event] for call in (small, large))
            self.assertTrue(one["baseline_subtracted"])
            self.assertGreater(one["per_call"], 50)
            self.assertLess(one["per_call"], one["baseline"])
            self.assertGreater(many["per_call"], one["per_call"] + 1000)

    def test_the_derived_figures(self):
        counters = by_name(stat(self, self.work(), "loop", 1000000)["counters"], "event")
        self.assertAlmostEqual(counters["instructions"]["metric"], 1, delta=0.01)
        self.assertAlmostEqual(counters["cycles"]["metric"], 1, delta=0.05)

    def test_the_example_agrees_with_stat_on_a_read(self):
        lines = self.run_command(self.example("read_cost"), "/dev/zero", 65536).stdout.splitlines()
        from_inside = next(float(line.split()[2]) for line in lines if "instructions" in line)
        from_outside = values(self.read_call(65536))["instructions"] / 300
        self.assertAlmostEqual(from_outside / from_inside, 1, delta=0.15)


class Arm64(WithPmu, CountingCase):
    board = qemu.ARM64

    def test_the_library_reads_directly_where_it_may(self):
        self.assertEqual(self.library_counts("instructions")["direct"], False)
        self.sysctl("kernel.perf_user_access", 1)
        self.check_library(True)

    def test_every_spelling_of_an_event_counts_the_same(self):
        names = ["instructions:u", "r8:u", "armv8_pmuv3/inst_retired/u", "armv8_pmuv3/event=8/u",
                 "INST_RETIRED:100000:0:0:1"]
        counts = values(stat(self, "-e", "{%s}" % ",".join(names), self.work(), "loop", 5000))
        self.assertEqual(list(counts), names)
        self.assertEqual(len(set(counts.values())), 1, counts)

    def test_a_kernel_that_reports_no_threads_is_not_papered_over(self):
        done = self.hotwait("stat", "--per-thread", self.work(), "threads", 1)
        self.assertNotEqual("only totals" in done.stderr, "ccc-" in done.stderr, done.stderr)

    def test_calls_of_other_processes_are_left_out(self):
        self.shell("(while :; do read x </proc/uptime; done) & "
                   f"hotwait stat -x, -o out --syscall read {self.work()} threads 2000; kill $!")
        self.assertIn("syscall:read,6000,,calls", (self.dir / "out").read_text())

    def test_where_perf_events_are_denied_the_accounting_stands_in(self):
        self.sysctl("kernel.perf_event_paranoid", 3)
        self.unprivileged = True
        counters = by_name(stat(self, self.work(), "touch", 1000)["counters"], "event")
        self.assertEqual(counters["page-faults"]["source"], "rusage")
        self.assertAlmostEqual(counters["page-faults"]["value"], 1000, delta=100)
        self.assertIn("sysctl kernel.perf_event_paranoid=2", counters["cycles"]["reason"])


class Armhf(WithPmu, CountingCase):
    board = qemu.ARMHF


class DeadPmu(GuestCase):
    board = qemu.CORTEX_A8

    def test_counters_that_stay_at_zero_are_not_believed(self):
        lines = self.hotwait("stat", "-x,", "-e", "cycles,instructions", "true").stderr.splitlines()
        self.assertEqual([line.split(",")[-1] for line in lines],
                         ["the PMU opens but does not count"] * 2)


class Study(CountingCase):
    # Otherwise an idle guest follows the host's clock: that adds the host's noise to elapsed times,
    # and most of the study is waiting for the kernel to let go of tracepoints.
    board = dataclasses.replace(qemu.ARM64, skips_idle=True)

    def test_overhead_finds_an_injected_cost_and_none_where_there_is_none(self):
        work = self.work()
        words = ("overhead", "-r", 8, "--capture", "perf", "--no-waits")
        result = document(self, *words, "-e", "faults", "-c", 1, work, "touch", 300)
        slowdown = by_name(result["variants"])["recording"]["slowdown"]
        self.assertTrue(slowdown["established"], result)
        self.assertGreater(slowdown["mean"], 0.1)
        events = by_name(result["causes"])["events"]
        self.assertAlmostEqual(events["count"], 300, delta=50)
        self.assertTrue(events["added_cpu_ns"]["established"])

        result = document(self, *words, "-e", "major-faults", work, "loop", 20_000_000)
        self.assertLess(by_name(result["variants"])["recording"]["slowdown"]["interval"][0], 0.005)

    def test_the_tracepoint_study_runs_and_leaves_nothing_behind(self):
        study = shutil.copy(support.ROOT / "examples" / "tracepoint-study.sh", self.dir)
        output = self.shell(f"ROUNDS=3 sh {study} {self.example('many_threads')} 5").stdout
        for words in ("idle, on every CPU", "ftrace alone", "threads created"):
            self.assertIn(words, output)
        self.assertRegex(output, rf"\b0 +{NEVER}")
        self.assertNotIn("tracefs", self.shell("cat /proc/mounts").stdout)
        self.assertEqual(self.shell("unshare -m sh -c 'mount -t tracefs none /sys/kernel/tracing; "
                                    "ls /sys/kernel/tracing/instances'").stdout, "")


class WholeSystem(CountingCase):
    board = dataclasses.replace(qemu.AMD64, cpus=2)

    def test_each_cpu_is_counted(self):
        result = stat(self, "-a", "-A", "taskset", 2, self.work(), "touch", 3000)
        first, second = (values(cpu) for cpu in result["cpus"])
        self.assertGreater(second["page-faults"], 3000)
        self.assertEqual(first["page-faults"] + second["page-faults"],
                         values(result)["page-faults"])
        self.assertLess(values(stat(self, "-C", 0, "taskset", 2, self.work(), "touch", 3000))
                        ["page-faults"], 3000)
        self.unprivileged = True
        self.assertIn("paranoid=0", self.hotwait("stat", "-a", "true", status=125).stderr)

    def test_a_cgroup_is_counted_with_its_system_calls(self):
        self.shell("mkdir /sys/fs/cgroup/web && echo +pids > /sys/fs/cgroup/cgroup.subtree_control")
        work = f"{self.work()} touch 2000; {self.work()} nap 7"
        script = f"{work}; echo $$ > /sys/fs/cgroup/web/cgroup.procs; {work}; {work}"
        faults = values(stat(self, "-G", "web", "sh", "-c", script))["page-faults"]
        self.assertAlmostEqual(faults, 4500, delta=500)
        result = stat(self, "-G", "web", "--syscall", "*nanosleep*", "sh", "-c", script)
        self.assertEqual([row["calls"] for row in result["syscalls"]], [14])

    def test_the_system_calls_of_a_running_process_are_counted(self):
        script = f"read go < /tmp/go; {self.work()} nap 7; echo > /tmp/end"
        self.shell("mkfifo /tmp/go /tmp/end")
        pid = self.shell(f"sh -c '{script}' > /dev/null 2>&1 & echo $!").stdout.strip()
        result = stat(self, "-p", pid, "--syscall", "reboot,clock_nanosleep", "sh", "-c",
                      f"{self.work()} nap 3; echo > /tmp/go; read end < /tmp/end")
        calls = by_name(result["syscalls"])
        self.assertEqual(calls["clock_nanosleep"]["calls"], 7)
        self.assertEqual(calls["reboot"]["calls"], 0)

    def test_sysbench_as_typed_lists_the_event_that_never_fired(self):
        self.shell(f"hotwait record -e sched:sched_wakeup_new -e {NEVER} -f -i -a -c 1 -g "
                   "sysbench threads --threads=20 --events=20 --thread-yields=10 run")
        events = by_name(self.json("report")["events"])
        self.assertGreaterEqual(events["sched:sched_wakeup_new"]["samples"], 20)
        self.assertEqual(events[NEVER]["samples"], 0)
        self.assertIn(f" 0 samples of {NEVER}", self.host_hotwait("report", "--stdio"))
        self.assertIn("comm=sysbench", self.host_hotwait("script"))
