"""Code that is not where the kernel's records say, or whose file is out of reach."""

from stacks import StackCase
from support import program

TEXT_COPIES = "text_anon", "text_mremap", "text_memfd", "text_file"


def plugin(*flags):
    return program("plugin.c", "-shared", "-fPIC", "-DNAME=plugin_work", *flags)


class Cases:
    def profile_case(self, *cases, path=None):
        self.profile_jit(path or program("misplaced.c"), *cases)

    def assert_all_named(self):
        self.assertFalse(self.stacks.under("[JIT]"))
        self.assertNotIn("jit-unnamed", self.finding_ids())

    def test_text_that_is_replaced_by_a_copy(self):
        self.install(plugin(), "plugin.so")
        for case in TEXT_COPIES:
            with self.subTest(case):
                self.profile_case(case, *(["lib_text"] if case == "text_anon" else []))
                self.assert_whole("_start", ..., "main", "run", "work")
                if case == "text_anon":
                    self.assert_whole("main", "run", "plugin_run", "plugin_work")
                self.assert_all_named()

    def test_library_without_a_path(self):
        self.install(plugin(), "plugin.so")
        self.profile_case("lib_deleted", "lib_memfd", "lib_memfd_closed")
        self.assert_whole("main", "run", "plugin_run", "plugin_work")
        rows = self.json("report", "--no-inline", "--symbol", "plugin_work")["rows"]
        self.assertCountEqual([row["dso"] for row in rows],
                              ["lib_deleted", "memfd:lib_memfd", "memfd:lib_memfd_closed"])
        # An open descriptor gives the whole file, with its inlined calls.
        self.assertTrue(self.json("report", "--dso", "memfd:lib_memfd", "-S", "spin")["rows"])
        self.assert_all_named()

    def test_perf_map_for_code_in_a_file_or_moved(self):
        cases = "jit_file", "jit_deleted", "jit_moved"
        for when in [], ["late"]:
            with self.subTest(when):
                (self.dir / "jit_file").unlink(missing_ok=True)
                self.profile_case(*when, *cases)
                for case in cases:
                    self.assert_whole("main", "run_generated", case, "work", key=[case, "work"])


class Bpf(Cases, StackCase):
    method = "bpf"


class Perf(Cases, StackCase):
    method = "perf"
    unprivileged = True

    def test_perf_map_names_only_what_no_symbol_does(self):
        self.run_command("strip", "-N", "run", "-g", "-o", "app", program("misplaced.c"))
        for path, name in ("./app", "jit_unnamed"), (program("misplaced.c"), "run"):
            self.profile_case("late", "jit_unnamed", path=path)
            self.assert_whole("main", name, "work")


class Timer(Cases, StackCase):
    method = "timer"
    unprivileged = True
