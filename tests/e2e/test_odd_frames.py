"""Frames that no unwind table leads out of: each caller is the true one, or its place is marked."""

import platform
import unittest

from stacks import StackCase, hard
from support import program

ON_X86_64 = platform.machine() == "x86_64"
READ_LATER = "[callers read later]"


def odd_frames(*flags):
    return program("odd_frames.c", *flags)


class Cases:
    def assert_marked_unless_copied(self):
        late = self.stacks.under("work", READ_LATER)
        if self.method == "bpf":
            self.assertLess(late, self.stacks.under("work"))
        else:
            self.assertEqual(late, self.stacks.under("work"))

    def test_old_frames_in_an_array_are_not_callers(self):
        self.profile(odd_frames(), "litter")
        self.stacks = self.folded("--view", "wait", "--no-inline")
        self.assert_whole("main", "serve", "wait_over_litter", "usleep",
                          key=["wait_over_litter", "usleep"])

    def test_code_without_tables_that_never_returns(self):
        flags = "-g0", "-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer"
        self.profile(odd_frames(*flags), "endless")
        self.assert_whole("main", "never_return", "dispatch", "endless_loop", "work_and_exit",
                          "work")

    def test_frame_that_is_larger_than_any_copy(self):
        self.profile(odd_frames(), "huge")
        self.assert_whole("thread_main", "hold_a_megabyte", "work_and_linger", "work")
        self.assert_marked_unless_copied()

    @unittest.skipUnless(ON_X86_64, "the assembly is for x86-64")
    def test_call_onto_a_second_stack(self):
        self.profile(odd_frames(), "on_heap", "in_frame")
        self.assert_whole("main", ..., "switch_stack", "call_on_stack", "work_and_linger", "work")
        self.through("use_stack_on_heap", "work")
        self.through("use_stack_in_frame", "work")
        self.assert_marked_unless_copied()

    def test_musl(self):
        for flags in [], ["-static", "-fno-omit-frame-pointer"]:
            with self.subTest(flags):
                path = program("odd_frames.c", *flags, compiler="musl-gcc")
                self.profile(path, "frameless", "huge", "litter")
                self.assert_whole("_start", ..., "main", "skipped_by_chains", "frameless")
                self.assert_whole("thread_main", "hold_a_megabyte", "work_and_linger", "work",
                                  key=["work_and_linger", "work"])
                self.stacks = self.folded("--view", "wait", "--no-inline")
                self.assert_whole("main", "serve", "wait_over_litter", "usleep",
                                  key=["wait_over_litter", "usleep"])


class Bpf(Cases, StackCase):
    method = "bpf"


class Timer(Cases, StackCase):
    method = "timer"
    unprivileged = True


class Perf(Cases, StackCase):
    method = "perf"
    unprivileged = True

    def profile_chains(self, *names):
        self.profile("--call-graph", "fp", odd_frames("-fno-omit-frame-pointer"), *names)

    def test_caller_that_a_chain_skips_is_marked(self):
        self.profile_chains("frameless")
        for stack in self.through("frameless"):
            self.assertIn(stack[stack.index("frameless") - 1], ["[unknown]", "skipped_by_chains"])

    def test_chain_that_the_kernel_cut_is_not_called_broken(self):
        self.profile_chains(*["deep"] * 6)
        summary = self.hotwait("report", "--summary").stdout
        self.assertIn("too many frames", summary)
        self.assertNotIn("omit-frame-pointer", summary)

    def test_copied_callers_are_not_marked(self):
        self.profile(hard(), "plain", "signal")
        self.assert_whole("main", ..., "work")
        self.assertEqual(self.stacks.under("work", READ_LATER), 0)
