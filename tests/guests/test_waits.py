"""Waits and locks on Debian's own kernel, on ARM, and across a whole system."""

import dataclasses
import subprocess

import qemu
from guest_support import GuestCase, support
from wait_checks import REASONS, US_PER_S, LockChecks, WaitChecks, figures


class Waits(WaitChecks, LockChecks):
    """Each test runs under each of `ways`, so that a guest boots once."""

    sysctls = {"kernel.perf_event_paranoid": 2}
    ways = ("bpf", False), ("perf", True)
    # The shared folder cannot hold a file that has no name.
    sleeper_folder = "/tmp"
    # Where a look is slow, the recorder rests for up to this long between looks.
    poll_interval_s = 0.006

    def hotwait(self, *words):
        """Recordings are read on the host, which is much faster."""
        return subprocess.CompletedProcess(words, 0, self.host_hotwait(*words))

    def in_each_way(self, check):
        for self.method, self.unprivileged in self.ways:
            with self.subTest(self.method):
                check()
                self.assertEqual(self.json("report")["recording"]["capture"], self.method)

    def test_each_wait_of_the_sleeper_is_in_its_function(self):
        self.in_each_way(super().test_each_wait_of_the_sleeper_is_in_its_function)

    def test_each_reason_is_told_with_its_stack_and_its_length(self):
        self.in_each_way(super().test_each_reason_is_told_with_its_stack_and_its_length)

    def test_a_starved_sleeper_waits_for_a_cpu_and_is_not_blocked(self):
        self.in_each_way(super().test_a_starved_sleeper_waits_for_a_cpu_and_is_not_blocked)

    def test_lock_waiter_and_holder_are_named(self):
        self.in_each_way(super().test_lock_waiter_and_holder_are_named)

    def test_each_kind_of_lock_is_named(self):
        self.in_each_way(super().test_each_kind_of_lock_is_named)


class BpfOnly:
    def test_a_32_bit_process(self):
        self.method = "bpf"
        program = support.program("reasons.c", "-static", *self.compat_flags,
                                  compiler=self.compat_compiler)
        self.guest.put(program)
        known = self.record_figures(program)
        threads, stacks = self.seconds_by_reason(), self.folded("--view", "wait")
        for kind in "sleep", "pipe", "mutex", "condvar":
            self.assert_near(threads[kind][REASONS[kind]], known[kind], kind)
            self.assert_near(stacks.under("run_waiter", f"in_{kind}") / US_PER_S, known[kind], kind)

    def test_system_wide_sees_waits_of_a_process_that_was_already_blocked(self):
        self.method = "bpf"
        self.shell(f"mkfifo /tmp/said; {self.program('reasons.c')} 600000 >/tmp/said & "
                   "read ready </tmp/said; rm /tmp/said; "
                   "hotwait record -q --capture bpf -a --duration 0.3; s=$?; kill $!; exit $s")
        stacks = self.folded("--view", "wait")
        self.assertGreater(stacks.under("run_waiter", "in_mutex") / US_PER_S, 0.27)
        self.assertGreater(stacks.under("kthreadd", "kthreadd_[k]") / US_PER_S, 0.2)

    def test_a_cgroup_holds_what_is_moved_into_it_and_nothing_else(self):
        self.method = "bpf"
        group, sleeper = "/sys/fs/cgroup/waits", self.program("sleeper.c")
        done = self.shell(
            f"echo +pids >/sys/fs/cgroup/cgroup.subtree_control; mkdir -p {group}; "
            "hotwait record -q --capture bpf -G waits -- sh -c 'sleep 0.05; "
            f"(echo 0 >{group}/cgroup.procs; cd /; exec {sleeper} 10); true'")
        stacks = self.folded("--view", "wait")
        self.assert_near(stacks.under("main", "in_sleep") / US_PER_S, figures(done.stdout)["sleep"])
        self.assertEqual({stack[0] for stack in stacks}, {"sleeper"})


class Amd64(Waits, BpfOnly, GuestCase):
    board = dataclasses.replace(qemu.AMD64, icount=1)
    compat_compiler = "gcc"
    compat_flags = "-m32", "-idirafter", "/usr/include/x86_64-linux-gnu"


class Arm64(Waits, BpfOnly, GuestCase):
    board = dataclasses.replace(qemu.ARM64, icount=2)
    compat_compiler = "arm-linux-gnueabihf-gcc"
    compat_flags = ("-funwind-tables",)
    has_link_register = True


class Armhf(Waits, GuestCase):
    board = dataclasses.replace(qemu.ARMHF, icount=2)
    bridges_indirect_calls = False
    has_link_register = True
    ways = (("perf", True),)

    def program(self, source, *flags):
        return super().program(source, "-funwind-tables", *flags)
