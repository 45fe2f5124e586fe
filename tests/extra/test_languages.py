"""Other linkers, languages and runtimes: readable names and whole stacks."""

import os
import platform
import re
import shutil
import subprocess

import support
from stacks import StackCase, hard
from support import PROGRAMS, program, require

JAVA_FLAGS = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit",
              "-XX:+PreserveFramePointer"]


class Toolchains:
    """Quick enough to run under every method."""

    def test_other_linkers(self):
        require("ld.lld", "mold")
        for linker in "lld", "mold":
            for flags in [], ["-no-pie"], ["-static", "-DSTATIC"]:
                with self.subTest(linker=linker, flags=flags):
                    self.check_build(f"-fuse-ld={linker}", *flags)

    def test_32_bit_process(self):
        if platform.machine() != "x86_64":
            self.skipTest("needs x86-64")
        try:
            path = hard("-m32", "-idirafter", "/usr/include/x86_64-linux-gnu")
            subprocess.run([path], check=True)
        except (subprocess.CalledProcessError, OSError):
            self.skipTest("32-bit programs cannot be built or run here")
        self.profile(path, "plain", "signal", "clock", "pause")
        self.assert_whole("_start", ..., "main", "case_plain", "work", key=["case_plain", "work"])
        self.assert_whole("main", "case_signal", ..., "handler", "work", key=["handler", "work"])
        self.assert_whole("main", "case_clock")

    def test_cpp(self):
        self.profile(program("shop.cpp"), inline=True)
        self.assert_whole("main", "shop::checkout", "shop::Cart<long>::each", ...,
                          "shop::checkout::{lambda}::operator()", "spin")


class Perf(Toolchains, StackCase):
    method = "perf"
    unprivileged = True


class Bpf(Toolchains, StackCase):
    method = "bpf"


class Timer(Toolchains, StackCase):
    method = "timer"
    unprivileged = True


class Languages(StackCase):
    def frames_like(self, pattern):
        return {frame for stack in self.stacks for frame in stack if re.search(pattern, frame)}

    def only_frame_like(self, pattern):
        frames = self.frames_like(pattern)
        self.assertEqual(len(frames), 1, frames or self.stacks.most_common(5))
        return frames.pop()

    def assert_mostly_whole(self, *frames):
        """For runtimes, whose stubs leave a few samples that no one can unwind."""
        whole = sum(self.stacks[stack] for stack in self.through(*frames)
                    if "[truncated]" not in stack)
        self.assertGreater(whole, 0.8 * self.stacks.under(frames[-1]))

    def advice(self):
        findings = self.json("report")["findings"]
        return "".join(finding["text"] for finding in findings if finding["id"] == "jit-unnamed")

    def test_rust(self):
        require("rustc")
        for flags in [], ["-C", "symbol-mangling-version=v0"]:
            with self.subTest(flags):
                self.run_command("rustc", "-O", "-g", *flags, PROGRAMS / "shop.rs")
                self.profile("./shop", inline=True)
                total = self.only_frame_like(r"^<?shop::Cart<\w+>>?::total$")
                self.assert_whole("_start", ..., "shop::checkout", total, ..., "shop::discount")
                self.assertEqual(self.frames_like(r"^_[RZ]|::h[0-9a-f]{16}"), set())

    def test_go(self):
        require("go")
        plain = [PROGRAMS / "shop.go"]
        cgo = [*plain, PROGRAMS / "shop_cgo.go"]
        strip = ["-ldflags=-s -w"]
        environment = {"HOME": str(support.scratch()), **os.environ, "CGO_ENABLED": "1"}
        for words in plain, strip + plain, cgo, strip + cgo:
            with self.subTest(words):
                self.run_command("go", "build", "-o", "shop", *words, env=environment, timeout=600)
                self.profile("./shop", "10", inline=True)
                self.assert_mostly_whole("main.checkout", "main.(*cart).total", "main.discount")
                if words == cgo:
                    self.through("runtime.asmcgocall", "work_in_c")
                if words == cgo and self.json("report")["recording"]["capture"] == "bpf":
                    self.assert_mostly_whole("main.checkout", "runtime.cgocall", "work_in_c")

    def test_node_with_its_perf_map(self):
        require("node")
        for flag in "--perf-basic-prof", "--perf-prof":
            with self.subTest(flag):
                self.profile_jit("node", flag, "--interpreted-frames-native-stack",
                                 PROGRAMS / "shop.js")
                self.stacks = self.folded("--frames", "native", "--no-inline")
                self.assert_mostly_whole(self.only_frame_like("^checkout shop.js:6"),
                                         self.only_frame_like(r"\bfib\b"))
                self.assertEqual(self.advice(), "")
                self.assertRegex(self.json("annotate", "--frames", "native", "fib")["symbol"],
                                 "^fib shop.js")
        lines = [row["srcline"] for row in
                 self.json("report", "--frames", "native", "--sort", "srcline")["rows"]]
        self.assertTrue(any(line.endswith("shop.js:3") for line in lines), lines[:10])

    def test_java_with_its_perf_map(self):
        require("java", "javac")
        if self.run_command("java", *JAVA_FLAGS[:1], "-XX:-DumpPerfMapAtExit", "-version",
                            status=None).returncode:
            self.skipTest("this JVM writes no perf map")
        self.run_command("javac", "-d", ".", PROGRAMS / "Shop.java")
        self.profile_jit("java", *JAVA_FLAGS, "Shop")
        self.stacks = self.folded("--frames", "native", "--no-inline")
        self.assert_mostly_whole("JavaMain", self.only_frame_like(r"Shop\.fib"))
        self.assertEqual(self.advice(), "")

    def test_python_with_its_perf_map(self):
        # A version manager keeps a shim on the PATH even for versions that are not selected.
        found = filter(None, (shutil.which(f"python3.{n}") for n in range(12, 20)))
        python = next((path for path in found
                       if self.run_command(path, "-V", status=None).returncode == 0), None)
        if not python:
            self.skipTest("Python 3.12 or later is not installed")
        script = PROGRAMS / "script.py"
        self.profile_jit("sh", "-c", f"echo $$; exec {python} -X perf {script} 10")
        self.assertGreater(self.stacks.under("fib"), 0)
        self.assertEqual(self.frames_like("^py::"), set())
        self.stacks = self.folded("--frames", "native")
        self.assert_mostly_whole(f"py::<module>:{script}", f"py::fib:{script}")
        self.assertEqual(self.advice(), "")
