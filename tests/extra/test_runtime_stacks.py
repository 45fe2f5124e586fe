"""Libraries, linkers and runtimes that arrange their stacks in their own ways."""

import os
import platform
import subprocess

import support
from stacks import StackCase, hard
from support import PROGRAMS, program, require


class RuntimeStacks(StackCase):
    def setUp(self):
        if platform.machine() != "x86_64":
            self.skipTest("needs x86-64")
        super().setUp()

    def test_boost_fibers(self):
        try:
            path = program("fibers.cpp", "-lboost_context")
        except subprocess.CalledProcessError:
            self.skipTest("Boost.Context is not installed")
        self.profile(path)
        self.assert_whole("make_fcontext", ..., "work")
        self.assert_whole("jump_fcontext")

    def test_retpoline_plt(self):
        require("ld.lld")
        plugin = program("plugin.c", "-shared", "-fPIC", "-DNAME=unused")
        self.profile(hard("-DTINY", plugin, "-fuse-ld=lld", "-Wl,-z,retpolineplt,-z,now"),
                     "tiny_calls")
        stubs = [stack for stack in self.stacks if "plt" in stack[-1]]
        self.assertTrue(stubs, self.stacks.most_common(5))
        self.assertEqual([stack for stack in stubs if "_start" not in stack], [])

    def test_go_called_back_from_c(self):
        require("go")
        environment = {"HOME": str(support.scratch()), **os.environ, "CGO_ENABLED": "1"}
        self.run_command("go", "build", PROGRAMS / "callback.go", env=environment, timeout=600)
        self.profile("./callback")
        self.assert_whole("main.main", "main.roundTrip", ..., "[unknown]", "runtime.cgocallback",
                          ..., "main.work")

    def test_ruby_threads(self):
        require("ruby")
        self.profile("ruby", "--disable-gems", "-e",
                     "Thread.new { 3_000_000.times { |i| i * i }; sleep 0.5 }.join")
        self.stacks = self.folded("--frames", "native", "--no-inline")
        self.assert_whole("rb_vm_invoke_proc")
