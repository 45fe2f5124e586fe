"""ARM boards: whole stacks, portable recordings, and a small footprint."""

import dataclasses
import json
import shutil

import qemu
from guest_support import GuestCase

import support

CHAIN = ("main", *(f"level{depth}" for depth in range(1, 21)))
SHARES = {"hot60": 0.6, "hot30": 0.3, "hot10": 0.1}
NO_TABLES = ("-g0", "-fno-unwind-tables", "-fno-asynchronous-unwind-tables", "-fomit-frame-pointer")


class TreeCase(GuestCase):
    sysctls = {"kernel.perf_event_paranoid": 2}

    def record_tree(self, *flags, options=()):
        return self.record("-F", 2999, *options, self.program("tree.c", *flags), 30)

    def assert_whole_chain(self, *flags, options=(), event="cpu-clock"):
        """Every sample in the three leaves has exactly the known callers, up from the root."""
        self.record_tree(*flags, options=options)
        self.assertEqual(self.json("report")["events"][0]["name"].split(":")[0], event)
        stacks = self.folded("--weight", "samples", "--no-inline")
        total = sum(stacks.at(leaf) for leaf in SHARES)
        self.assertGreater(total, 200, stacks)
        for stack in stacks:
            if stack[-1] in SHARES:
                self.assertEqual(stack[1], "_start", stack)
                self.assertEqual(stack[-len(CHAIN) - 1:-1], CHAIN, stack)
        for leaf, share in SHARES.items():
            self.assertAlmostEqual(stacks.at(leaf) / total, share,
                                   delta=support.share_tolerance(share, total))

    def checks(self):
        return {check["id"]: check for check in self.json("doctor")["checks"]}


class Portable:
    """A recording reads the same on either side, with its binary gone."""

    def assert_same_reports(self):
        for words in (["report", "--json", "--sort", "comm,dso,symbol,srcline"],
                      ["report", "--stdio"], ["script"],
                      ["export", "--format", "folded", "--view", "wall"]):
            on_host = self.host_hotwait(*words, "-f")
            self.assertIn("hot60", on_host)
            self.assertEqual(self.hotwait(*words, "-f").stdout, on_host)

    def test_its_recording_reads_the_same_on_the_host(self):
        tree = shutil.copy(self.program("tree.c"), self.dir)
        self.record(tree, 10)
        self.shell("rm tree")
        self.assert_same_reports()

    def test_the_hosts_recording_reads_the_same_in_it(self):
        tree = shutil.copy(support.program("tree.c"), self.dir)
        self.host_hotwait("record", tree, 200)
        self.shell("rm tree")
        self.assert_same_reports()


class Amd64(Portable, TreeCase):
    board = dataclasses.replace(qemu.AMD64, icount=0)

    def test_doctor_on_stock_debian_offers_the_one_setting(self):
        self.sysctl("kernel.perf_event_paranoid", 3)
        self.unprivileged = True
        checks = self.checks()
        self.assertEqual([checks[method]["status"] for method in ("bpf", "perf", "timer")],
                         ["unavailable", "unavailable", "ok"])
        self.guest.output(checks["perf"]["remedy"].split("sudo ")[1])
        self.assertEqual(self.json("doctor")["capture"], "perf")

    def test_doctors_remedies_work(self):
        self.sysctl("kernel.perf_event_paranoid", 2)
        self.sysctl("kernel.yama.ptrace_scope", 1)
        self.sysctl("kernel.kptr_restrict", 1)
        self.unprivileged = True
        for name in ("kernel-symbols", "ptrace"):
            before = self.checks()[name]
            self.assertNotEqual(before["status"], "ok")
            self.guest.output(before["remedy"].split("sudo ")[1].replace("sysctl", "sysctl -w"))
            self.assertEqual(self.checks()[name]["status"], "ok")


class Arm64(Portable, TreeCase):
    board = dataclasses.replace(qemu.ARM64, cpu="max,pauth-impdef=on,sve=off")

    def test_eh_frame_with_each_method(self):
        for self.method, self.unprivileged in (("bpf", False), ("perf", False), ("perf", True)):
            with self.subTest(method=self.method, unprivileged=self.unprivileged):
                self.shell("rm -f hotwait.data*")
                self.assert_whole_chain("-g0", "-fomit-frame-pointer")
                # This kernel has modules, which are listed before the run begins.
                self.assertEqual(self.json("report")["recording"]["runs"], 1)

    def test_on_cycles(self):
        for self.method in ("bpf", "perf"):
            with self.subTest(method=self.method):
                self.assert_whole_chain(options=("-e", "cycles"), event="cycles")

    def test_debug_frame(self):
        self.assert_whole_chain(*NO_TABLES, "-g")

    def test_frame_records_where_there_are_no_tables(self):
        self.assert_whole_chain(*NO_TABLES, "-fno-omit-frame-pointer",
                                "-mno-omit-leaf-frame-pointer")

    def test_pointer_authentication(self):
        self.assertIn(" paca", self.guest.output("cat /proc/cpuinfo"))
        for self.method in ("bpf", "perf"):
            with self.subTest(method=self.method):
                self.assert_whole_chain("-mbranch-protection=pac-ret+leaf", "-fomit-frame-pointer")

    def test_doctor_finds_everything_working_for_root(self):
        lacking = {name for name, check in self.checks().items() if check["status"] != "ok"}
        self.assertEqual(lacking, {"disassembly"})


class Armhf(Portable, TreeCase):
    board = qemu.ARMHF

    def assert_whole_in_both_states(self, *flags):
        for state in ("-marm", "-mthumb"):
            with self.subTest(state):
                self.assert_whole_chain(state, *flags)

    def test_exidx(self):
        self.assert_whole_in_both_states("-g0", "-funwind-tables")

    def test_debug_frame(self):
        self.assert_whole_in_both_states()

    def test_eh_frame(self):
        header = self.dir / "eh_frame.h"
        header.write_text('__asm__(".cfi_sections .eh_frame");\n')
        self.assert_whole_in_both_states("-include", str(header),
                                         "-Wl,--eh-frame-hdr,--strip-debug")

    def test_a_static_program_as_an_ordinary_user(self):
        self.unprivileged = True
        self.assert_whole_chain("-g0", "-funwind-tables", "-static")

    def test_without_tables_the_code_itself_leads_to_the_callers(self):
        self.assert_whole_in_both_states("-g0")

    def test_a_function_that_never_returns_is_left_by_its_prologue(self):
        self.record("-F", 2999, self.program("no_return.c", *NO_TABLES))
        ends = {(stack[1], *stack[-3:]) for stack in self.folded() if stack[-1] == "work"}
        self.assertEqual(ends, {("_start", "main", "work_and_exit", "work")})

    def test_where_nothing_leads_on_the_flag_is_named(self):
        program = self.program("no_return.c", "-DBEHIND_A_COMPUTED_JUMP", *NO_TABLES)
        summary = self.record("-F", 2999, program).stderr
        self.assertIn("-funwind-tables", summary)
        self.assertIn("truncated-stacks", self.finding_ids())
        self.assertEqual({stack[1:] for stack in self.folded() if stack[-1] == "work"},
                         {("[truncated]", "work_and_exit", "work")})


class ArmhfForAMinute(GuestCase):
    # Counted in instructions, a minute would take several.
    board = dataclasses.replace(qemu.ARMHF, icount=None)

    def test_without_debug_packages_the_recorder_stays_under_32_mb(self):
        """With libc's, whose DWARF must be decompressed, it does not."""
        self.guest.output("rm -r /usr/lib/debug")
        done = self.run_command(self.program("peak_rss.c"), "hotwait", "record",
                                "--capture", "perf", "-o", "/tmp/minute.data",
                                "sysbench", "threads", "--threads=8", "--time=60", "run",
                                timeout=900)
        self.shell("cp /tmp/minute.data hotwait.data")
        recording = json.loads(self.host_hotwait("report", "--json"))["recording"]
        self.assertGreater(recording["wall_ns"], 60e9)
        self.assertGreater(recording["samples"], 1000)
        self.assertLess(int(done.stdout.split("peak_kib")[1]) * 1024, 32e6)


class CortexA8(TreeCase):
    board = qemu.CORTEX_A8

    def test_a_dead_pmu_gives_a_timer_profile_and_says_why(self):
        cycles = "-e", "cycles"
        self.assert_whole_chain("-funwind-tables", options=cycles)
        self.assertIn("no-hardware-counters", self.finding_ids())
        self.assertIn("cycle counter does not run",
                      self.record_tree("-funwind-tables", options=cycles).stderr)

    def test_doctor_says_that_it_is_dead(self):
        check = self.checks()["counters"]
        self.assertEqual(check["status"], "limited")
        self.assertIn("cycle counter does not run", check["text"])
