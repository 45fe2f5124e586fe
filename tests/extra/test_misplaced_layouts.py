"""Replaced text found by attaching, and libraries in memory, as each linker lays them out."""

import subprocess

import support
from stacks import StackCase
from support import program


class Attaching:
    def attach(self, path, *cases):
        target = self.start(path, *cases, "forever", stdout=subprocess.PIPE, env={})
        while target.stdout.readline() not in ("ready\n", ""):
            pass
        if self.record("-q", "-p", target.pid, "true", status=None).returncode:
            self.skipTest("this user may not attach")
        # The command ends the recording once the target has had time enough on a CPU.
        self.profile("-p", target.pid, "--", "sh", "-c",
                     f"ticks() {{ cut -d' ' -f14 /proc/{target.pid}/stat; }}; "
                     "end=$(($(ticks) + 60)); while [ $(ticks) -lt $end ]; do sleep 0.02; done")
        target.kill()

    def test_text_that_was_replaced_before_we_came(self):
        """Without separate code, the ELF header is replaced too, and only the data are left."""
        for flags, case in ([], "text_mremap"), (["-Wl,-z,noseparate-code"], "text_memfd"):
            with self.subTest(case):
                self.attach(program("misplaced.c", *flags), case)
                self.assert_whole("_start", ..., "main", "run", "work")
                self.assertFalse(self.stacks.under("[JIT]"))


class Bpf(Attaching, StackCase):
    method = "bpf"


class Perf(Attaching, StackCase):
    method = "perf"
    unprivileged = True

    def test_library_in_memory_as_other_linkers_lay_it_out(self):
        support.require("ld.lld")
        for flags in ["-fuse-ld=lld"], ["-Wl,-z,noseparate-code", "-Wl,--build-id=none"]:
            with self.subTest(flags):
                self.install(program("plugin.c", "-shared", "-fPIC", "-DNAME=work", *flags),
                             "plugin.so")
                self.profile(program("misplaced.c"), "lib_deleted")
                self.assert_whole("main", "run", "plugin_run", "work")


class Timer(Attaching, StackCase):
    method = "timer"
    unprivileged = True
