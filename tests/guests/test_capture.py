"""What needs a machine of its own: watching a whole system, and the kernel's stricter settings."""

import dataclasses
import shlex

import qemu
from guest_support import GuestCase
from timer_checks import TRANSFERS, check_sleeper, check_tree, check_undisturbed


class TimerChecks:
    """For an ordinary user, whom Debian's default setting gives no perf events."""

    tree_ms = 200

    def sleeper(self, rounds):
        """The shared folder cannot hold its file."""
        return "sh", "-c", f"cd /tmp; exec {self.program('sleeper.c')} {rounds}"

    def test_the_timer_stands_in_and_names_the_setting(self):
        self.unprivileged = True
        self.record("-q", self.program("tree.c"), self.tree_ms)
        report = self.json("report")
        self.assertEqual(report["recording"]["capture"], "timer")
        texts = {finding["id"]: finding["text"] for finding in report["findings"]}
        self.assertIn("sudo sysctl kernel.perf_event_paranoid=2", texts["timer-fallback"])
        check_tree(self)

    def test_the_timer_finds_waits(self):
        self.unprivileged = True
        check_sleeper(self, lambda: self.record("-q", *self.sleeper(25)))

    def test_the_timer_disturbs_nothing(self):
        self.unprivileged = True
        for what in *TRANSFERS, "epoll", "sigchld", "signal":
            with self.subTest(what):
                check_undisturbed(self, what, 100)
        check_undisturbed(self, "sendfile", 100, "threads")


class Armhf(TimerChecks, GuestCase):
    board = dataclasses.replace(qemu.ARMHF, icount=2)


class Arm64(TimerChecks, GuestCase):
    board = dataclasses.replace(qemu.ARM64, icount=2)


class Amd64(TimerChecks, GuestCase):
    board = dataclasses.replace(qemu.AMD64, cpus=2)
    # Its clock is the host's, by which one emulated sample may take tens of milliseconds.
    tree_ms = 3000

    def record_system(self, *words):
        self.record("-q", "--capture", "perf", "-F", 299, *words)
        return self.json("report")["rows"]

    def beside(self, command):
        """Starts a command that runs until the end of the test, and returns its pid."""
        pid = self.shell(f"{command} </dev/null >/dev/null 2>&1 & echo $!").stdout.strip()
        self.addCleanup(self.shell, f"kill {pid}")
        self.shell(f"while grep -qx sh /proc/{pid}/comm; do usleep 10000; done")
        return pid

    def test_a_whole_system_shows_program_library_kernel_and_module(self):
        self.shell("modprobe brd rd_nr=1 rd_size=4096")
        self.beside(self.program("tree.c").as_posix() + " 1000000")
        self.beside("sleep 300")
        rows = self.record_system("-a", "--", "sh", "-c",
                                  f"{self.program('busy_device.c')} /dev/ram0; sleep 0.3")
        found = {(row["comm"], row["dso"]) for row in rows if row["symbol"][0] not in "[0"}
        for wanted in ("tree", "tree"), ("busy_device", "libc.so.6"), ("busy_device", "[brd]"), \
                ("busy_device", "[kernel.kallsyms]"), ("swapper", "[kernel.kallsyms]"):
            self.assertIn(wanted, found)
        self.assertGreater(self.folded().under("tree", "main", "level20"), 0)
        waits = self.folded("--view", "wait", "--with-arguments")
        self.assertGreater(waits.under("sleep"), 0)
        self.assertGreater(waits.under("kthreadd"), 0)

    def test_one_cpu(self):
        self.beside(f"taskset 1 {self.program('tree.c')} 1000000")
        self.beside(f"taskset 2 {self.program('family.c')} execed 300000")
        names = {row["comm"] for row in self.record_system("-C", 1, "--duration", 0.5)}
        self.assertIn("family", names)
        self.assertNotIn("tree", names)
        self.assertIn("CPU 7 is not online", self.record("-C", 7, "true", status=125).stderr)

    def test_one_cgroup(self):
        self.shell("mkdir -p /sys/fs/cgroup/web/inner")
        self.assertIn("subtree_control", self.record("-G", "web", "true", status=125).stderr)
        self.shell("echo +pids > /sys/fs/cgroup/cgroup.subtree_control")
        inside = self.beside(f"{self.program('tree.c')} 1000000")
        self.beside(f"{self.program('family.c')} execed 300000")
        self.shell(f"echo {inside} > /sys/fs/cgroup/web/inner/cgroup.procs")
        rows = self.record_system("-G", "web", "--duration", 0.5)
        self.assertEqual({row["comm"] for row in rows}, {"tree"})
        self.assertGreater(self.folded().under("main", "hot60"), 0)
        self.assertIn("no cgroup nowhere", self.record("-G", "nowhere", "true", status=125).stderr)

    def test_an_ordinary_user_is_told_what_a_whole_system_takes(self):
        self.sysctl("kernel.perf_event_paranoid", 2)
        self.unprivileged = True
        self.assertIn("perf_event_paranoid=0", self.record("-a", "true", status=125).stderr)

    def test_under_yama_an_attach_has_samples_and_wait_times(self):
        self.sysctl("kernel.perf_event_paranoid", 2)
        self.sysctl("kernel.yama.ptrace_scope", 1)
        self.unprivileged = True
        # An emulated recorder that shares its host may miss many of these waits.
        self.record("-q", *self.sleeper(100))
        self.assertGreater(self.folded("--view", "wait").under("main", "in_sleep"), 0)

        pid = self.beside(shlex.join(self.sleeper(100000)))
        self.record("-q", "-p", pid, "--duration", 1)
        self.assertGreater(self.folded().under("main", "on_cpu"), 0)
        self.assertGreater(self.json("report")["recording"]["blocked_ns"], 0)
        self.assertIn("wait-stacks-denied", self.finding_ids())
        done = self.record("--capture", "timer", "-p", pid, status=125)
        self.assertIn("ptrace_scope=0", done.stderr)
