"""Recording on several events and on tracepoints, and what recording costs."""

from counting import by_name, document, need_tracepoints
from support import Case, program

READ = "syscalls:sys_enter_read"
NEVER = "sched:sched_kthread_stop"
# A burst of page faults with copies of the stack can overflow an ordinary user's ring.
SMALL_SAMPLES = ("--call-graph", "fp")


def work():
    return program("known_work.c", "-no-pie")


class Events(Case):
    method = "perf"

    def test_each_event_has_its_own_samples_and_period(self):
        self.record("-q", *SMALL_SAMPLES, "-e", "faults/period=10/", "-e", "major-faults,cpu-clock",
                    work(), "touch", 5000)
        events = self.json("report")["events"]
        self.assertEqual([event["name"] for event in events],
                         ["faults/period=10/", "major-faults", "cpu-clock"])
        self.assertAlmostEqual(events[0]["samples"], 500, delta=25)

    def test_tracepoints_have_stacks_fields_and_a_zero(self):
        need_tracepoints(self, READ, NEVER)
        self.record("-q", "-e", READ, "--filter", "count == 77", work(), "read", 50, 77)
        self.assertEqual(by_name(self.json("report")["events"])[READ]["samples"], 50)
        rows = self.json("report", "--sort", "fd,count")["rows"]
        self.assertEqual([(row["fd"], row["count"], row["samples"]) for row in rows],
                         [("3", "77", 50)])
        self.assertEqual(self.hotwait("script").stdout.count("count=77"), 50)
        self.assertEqual(self.folded().under("main", "read_zeros"), 50)

        self.record("-q", "-e", "sched:sched_wakeup_new", "-e", NEVER, work(), "threads", 1)
        self.assertEqual([event["samples"] for event in self.json("report")["events"]], [3, 0])
        self.assertIn(f" 0 samples of {NEVER}", self.hotwait("report", "--stdio").stdout)

    def test_a_filter_on_no_field_is_refused(self):
        need_tracepoints(self, READ)
        done = self.record("-e", READ, "--filter", "size > 1", "true", status=125)
        self.assertIn(f"hotwait list {READ}", done.stderr)


class Overhead(Case):
    method = "perf"

    def test_the_rounds_run_and_every_figure_has_an_interval(self):
        result = document(self, "overhead", "--capture", "perf", "-r", 3, "-e", "faults", "-c", 10,
                          *SMALL_SAMPLES, "sh", "-c", f"echo >>runs; exec {work()} touch 1000")
        self.assertEqual((self.dir / "runs").read_text(), "\n" * 3 * (3 + 1))
        variants = by_name(result["variants"])
        self.assertEqual(list(variants), ["bare", "idle", "recording"])
        slowdown = variants["recording"]["slowdown"]
        low, high = slowdown["interval"]
        self.assertLess(low, slowdown["mean"])
        self.assertLess(slowdown["mean"], high)
        self.assertEqual(slowdown["established"], low > 0)
        self.assertGreaterEqual(result["events"][0]["samples"], 95)

    def test_a_command_that_changes_its_status_gives_no_figures(self):
        done = self.hotwait("overhead", "--capture", "perf", "mkdir", "once", status=1)
        self.assertIn("run 2 exited with status 1", done.stderr)
        self.assertEqual(done.stdout, "")

    def test_mistakes_are_named_before_anything_runs(self):
        for words, message in ((["-r", "1"], "at least 3"), (["--ftrace"], "needs a tracepoint"),
                               (["-e", "fautls"], "unknown event")):
            done = self.hotwait("overhead", *words, "touch", "ran", status=2)
            self.assertIn(message, done.stderr)
        self.assertFalse((self.dir / "ran").exists())
