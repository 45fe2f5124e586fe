"""What real programs do to profilers, under each capture method."""

import json
import os
import platform
import unittest
import xml.etree.ElementTree

import support
from stacks import StackCase, hard
from support import program

ON_X86_64 = platform.machine() == "x86_64"


def plugin(name):
    return program("plugin.c", "-shared", "-fPIC", f"-DNAME={name}")


class Cases:
    """The tests for every method."""

    stack_bytes = 32 << 10  # how much of a stack the method is sure to reach

    def test_position_dependent_and_static_programs(self):
        for flags in ["-no-pie"], ["-static", "-DSTATIC"], ["-static-pie", "-DSTATIC"]:
            with self.subTest(flags):
                self.check_build(*flags)

    def test_program_started_through_its_dynamic_linker(self):
        linker = self.run_command("readelf", "-p", ".interp", hard()).stdout.split()[-1]
        self.profile(linker, hard(), "plain")
        self.assert_whole("_start", ..., "main", "case_plain", "work")

    def test_fork_vfork_and_exec(self):
        self.install(hard("-DWORK=other_work"), "other")
        self.profile(hard(), "plain", "fork", "vfork", "exec_in_thread")
        self.assert_whole("hard", ..., "main", "case_plain", "work", key=["case_plain", "work"])
        self.assert_whole("child", ..., "main", "case_fork", "work", key=["case_fork", "work"])
        self.assert_whole("hard", ..., "main", "case_vfork", "work", key=["case_vfork", "work"])
        self.assert_whole("other", ..., "main", "case_plain", "other_work")
        rows = self.json("report", "--sort", "pid,symbol", "--no-inline")["rows"]
        self.assertEqual(sum(row["symbol"] == "other_work" for row in rows), 2)

    def test_fork_and_exec_at_ten_random_addresses(self):
        self.profile("sh", "-c", f"for run in $(seq 10); do {hard()} fork; done")
        self.assert_whole("child", "_start", ..., "main", "case_fork", "work")
        self.assertGreater(self.stacks.under("work"), self.stacks.under("child") / 2)

    def test_address_reused_by_another_library(self):
        self.install(plugin("first_work"), "first.so")
        self.install(plugin("other_work"), "second.so")
        self.profile(hard(), "plugins")
        self.assertEqual(self.output, "same address\n")
        samples = self.folded("--no-inline", "--weight", "samples")
        for name in "first_work", "other_work":
            self.assert_whole("case_plugins", "run_plugin", "plugin_run", name)
            self.assertGreater(samples.under(name), samples.under("plugin_run") / 8)
        script = self.hotwait("script").stdout
        self.assertLess(script.rindex("first_work"), script.index("other_work"))

    def test_binary_deleted_while_it_runs_and_rebuilt(self):
        path = self.install(hard(), "app")
        self.record("-q", path, "unlink", "plain", "pause")
        self.install(hard("-DWORK=other_work"), "app")
        self.stacks = self.folded("--no-inline")
        self.assert_whole("main", "case_plain", "work")
        self.assertFalse(self.stacks.under("other_work"))

    def test_binary_overwritten_between_runs(self):
        self.install(hard(), "app").chmod(0o777)
        other = hard("-DWORK=other_work")
        self.profile("sh", "-c", f"./app plain pause && cat {other} > app && ./app signal pause")
        self.assert_whole("case_plain", "work", key=["case_plain", "work"])
        self.assertEqual(self.stacks.under("case_plain", "other_work"), 0)
        self.assert_whole("handler", "other_work")

    def test_program_that_is_in_no_file(self):
        self.install(hard("-DWORK=other_work"), "other")
        self.profile(hard(), "exec_from_memory")
        self.assert_whole("main", "case_plain", "other_work")

    def test_deep_stacks(self):
        self.profile(hard(), "deep_20k", "deep_100k", "deep_5000")
        depths = {"case_deep_20k": 20, "case_deep_100k": 100, "case_deep_5000": 5000}
        for stack in self.through("work"):
            if "[truncated]" not in stack:
                self.assertEqual(stack.count("descend"), depths[stack[stack.index("main") + 1]])
            else:
                self.assertGreater(stack.count("descend"), 20)
        self.through("main", "case_deep_20k", "work")
        if self.stack_bytes > 100 << 10:
            self.through("main", "case_deep_100k", "work")

    def test_untouched_stack_pages(self):
        self.profile(hard(), "untouched")
        self.assert_whole("mostly_unused", "case_plain", "work", key=["case_plain", "work"])

    def test_signal_handler(self):
        self.profile(hard(), "signal")
        self.assert_whole("main", "case_signal", "interrupted", "raise", ..., "handler", "work")

    def test_signal_handler_on_its_own_stack(self):
        self.profile(hard(), "sigaltstack")
        self.assert_whole("case_sigaltstack", "interrupted", "raise", ..., "handler", "work")

    def test_coroutine(self):
        self.profile(hard(), "coroutine")
        self.assert_whole("case_plain", "work")

    def test_call_that_ends_its_function(self):
        self.profile(hard(), "noreturn")
        self.assert_whole("main", "case_noreturn", "never_returns", "work")

    def test_prologues_stubs_lazy_binding_and_the_vdso(self):
        path = hard("-DTINY", plugin("unused"))
        self.profile("env", "LD_BIND_NOT=1", path, "tiny_calls")
        self.assert_whole("main", "case_tiny_calls")
        self.assertTrue(any("_dl_runtime_resolve" in frame or "ld-linux" in frame
                            for stack in self.through("case_tiny_calls") for frame in stack))
        self.assertGreater(self.stacks.under("case_tiny_calls"), self.stacks.under("[truncated]"))

        self.profile(path, "tiny_calls", "clock")
        self.assert_whole("main", "case_tiny_calls", "plugin_tiny@plt")
        self.assert_whole("main", "case_tiny_calls", "plugin_tiny")
        self.assert_whole("main", "case_clock")
        rows = self.json("report", "--dso", "[vdso]")["rows"]
        self.assertTrue(rows)
        self.assertNotIn("[unknown]", [row["symbol"] for row in rows])

    @unittest.skipUnless(ON_X86_64, "the assembly is for x86-64")
    def test_assembly_without_unwind_tables(self):
        self.profile(hard(), "assembly", "pause")
        for stack in self.through("bare_leaf"):
            self.assertIn(stack[stack.index("bare_leaf") - 1], ["case_assembly", "[truncated]"])

    def test_stripped_program(self):
        path = hard("-rdynamic", "-fvisibility=hidden")
        symbols = self.run_command("nm", path).stdout.split("\n")
        start = {line[19:]: f"app+0x{int(line[:16], 16):x}" for line in symbols if " t " in line}
        self.run_command("strip", "-o", "app", path)
        self.profile("./app", "plain", "plain", "plain", "plain")
        self.assert_whole(start["main"], start["case_plain"], start["work"])
        self.assertIn("missing-symbols", self.finding_ids())

    def test_lines_from_a_compressed_debug_file(self):
        self.run_command("objcopy", "--only-keep-debug", "--compress-debug-sections", hard(),
                         "app.debug")
        self.run_command("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", hard(), "app")
        self.profile("./app", "plain", inline=True)
        self.assert_whole("main", "case_plain", "work", "spin")

    def test_container_with_a_decoy_outside(self):
        unshare = ["unshare", "--user", "--map-root-user", "--mount", "--pid", "--fork"]
        trial = self.run_command(*unshare, "mount", "-t", "tmpfs", "none", "/tmp", status=None)
        if trial.returncode:
            self.skipTest("namespaces are not allowed")
        real = program("jit.c")
        self.run_command("objcopy", "--only-keep-debug", real, "inner.debug")
        self.run_command("objcopy", "--strip-all", "--add-gnu-debuglink=inner.debug", real, "inner")
        self.install(hard(), "app")
        # The working folder stays within reach under the mounts that hide it.
        self.profile(*unshare, "sh", "-c",
                     f"mount -t tmpfs none /tmp && mkdir -p {self.dir} && "
                     f"mount -t tmpfs none {self.dir} && cp inner.debug {self.dir} && "
                     f"cp inner {self.dir}/app && exec {self.dir}/app map")
        self.assertEqual(self.output, "1\n")
        self.assert_whole("main", "generate_and_run", "toy_first", "first_work")

    def test_generated_code_by_time(self):
        for how in "map", "dump", "dump-buffered":
            with self.subTest(how):
                self.profile_jit(program("jit.c"), how)
                self.assert_whole("main", "generate_and_run", "toy_first", "first_work")
                self.assert_whole("main", "generate_and_run", "toy_second", "second_work")
        left = {path.suffix for path in self.dir.iterdir()}
        self.assertEqual(left, {".data", ".old", ".dump"})


class AnyMethod(StackCase):
    """The tests whose answers do not depend on how the samples were taken."""

    def test_map_written_at_exit(self):
        self.profile_jit(program("jit.c"), "map-at-exit")
        self.assert_whole("generate_and_run", "toy_second", "second_work")
        self.assertNotIn("jit-unnamed", self.finding_ids())

    def test_generated_code_without_names(self):
        self.profile_jit(program("jit.c"), "none")
        self.assert_whole("main", "generate_and_run", ..., "second_work")
        self.assertIn("jit-unnamed", self.finding_ids())

    def test_a_runtime_is_told_by_its_binary(self):
        self.profile_jit(self.install(program("jit.c"), "ruby"), "none")
        self.assertIn("--yjit-perf", self.hotwait("report", "--summary").stdout)

    def test_map_that_is_not_the_processs_own_is_ignored(self):
        claim = "map=/tmp/perf-$$.map; rm -f $map"
        lines = "for a in $(seq 0 15); do echo $a 1 stale; done > $map"
        wrongs = {"": f"{lines}; touch -d yesterday $map", "not a regular file": "mkfifo $map"}
        if support.IS_ROOT and not self.unprivileged:
            wrongs["belongs to user"] = f"{lines}; chown {support.NOBODY} $map"
        for warning, wrong in wrongs.items():
            with self.subTest(wrong):
                done = self.record("sh", "-c", f"{claim}; {wrong}; exec {program('jit.c')} none")
                os.unlink(f"/tmp/perf-{int(done.stdout)}.map")
                self.assertIn(warning, done.stderr)
                self.assertIn("jit-unnamed", self.finding_ids())

    def test_odd_names_stay_text(self):
        odd = "</script><b>;\x1b[31m\n\udcff=1+1"
        self.run_command("objcopy", "--redefine-sym", f"work={odd}", "-g", hard(), "app")
        path = (self.dir / "app").rename(self.dir / odd.replace("/", ""))
        summary = self.record(path, "odd_thread_name", "plain", text=False).stderr
        texts = {"summary": summary}
        formats = "folded", "svg", "html", "firefox", "speedscope"
        for words in (["report", "--stdio"], ["report", "--stdio", "-g", "graph"], ["script"],
                      ["report", "--json"], *(["export", "--format", name] for name in formats)):
            texts[words[-1]] = self.hotwait(*words, text=False).stdout
        for name, text in texts.items():
            with self.subTest(name):
                self.assertTrue("=1+1" in text.decode() or name == "html")  # which compresses it
                self.assertNotIn(b"\x1b", text)
                self.assertNotRegex(text.decode(), "(?m)^�=1")
        for name in "--json", "firefox", "speedscope":
            json.loads(texts[name])
        xml.etree.ElementTree.fromstring(texts["svg"])
        self.assertNotIn(b"</script><b>", texts["html"])
        self.stacks = self.folded()
        self.assert_whole("main", "case_plain", "</script><b>__[31m_�=1+1")


class Bpf(Cases, StackCase):
    method = "bpf"
    stack_bytes = 128 << 10


class Perf(Cases, StackCase):
    method = "perf"
    unprivileged = True


class Timer(Cases, StackCase):
    method = "timer"
    unprivileged = True
    stack_bytes = 128 << 10
