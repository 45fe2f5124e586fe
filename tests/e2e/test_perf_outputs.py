"""The outputs that scripts parse, against those of the installed perf on the same file."""

import glob
import os
import re
import shlex

import support
from invented_perf_data import BASE, Sample, invent
from support import program
from test_perf_data import CLOCK, PerfCase

USER_CLOCK = [*CLOCK, "--all-user"]


def body(text):
    """The lines that are no comments, as lists of words."""
    return [line.replace(",", " ").split() for line in text.splitlines()
            if line.strip() and line[0] != "#"]


class Beside(PerfCase):
    def both(self, line):
        words = [*shlex.split(line), "-i", "perf.data"]
        return self.hotwait(*words).stdout, self.perf(*words).stdout

    def assert_same(self, line, only=""):
        """Where `only` is given, in the lines that match it: hotwait names more of libc's code."""
        ours, theirs = ([each for each in text.splitlines() if re.search(only, each)]
                        for text in self.both(line))
        self.assertTrue(theirs, line)
        self.assertEqual(ours, theirs, line)

    def assert_same_rows(self, line, only):
        """Rows of equal weight come in any order."""
        ours, theirs = (sorted(row for row in body(text) if re.search(only, " ".join(row)))
                        for text in self.both(line))
        self.assertTrue(theirs, line)
        self.assertEqual(ours, theirs, line)


class Recorded(Beside):
    def test_without_stacks(self):
        self.perf_record(*USER_CLOCK, "sh", "-c", f"{program('chain.c', '-O0')} 20; :")
        self.assert_same("script -F comm,pid,tid,time,event,ip,sym,dso", "level_")
        self.assert_same("script -F +pid,+srcline --max-stack 16", r"level_|chain\.c:1[456]")
        self.assert_same("script -F ip,brstack --show-mmap-events", "^ |MMAP2")
        self.assert_same("script --header", "^# (hostname|os release|arch|nrcpus online|===)")
        self.assert_same_rows("report --stdio -t , -q -s pid,dso", "chain chain")
        times = self.perf("script", "-F", "time", "--ns").stdout.replace(":", "").split()
        self.assert_same(f"script -F time,ip --time {times[4][:-3]},{float(times[9]) + 1e-5:.6f}")
        self.assert_same("evlist")
        self.assert_same("evlist -F")
        self.assert_same("buildid-list")
        self.assert_same_rows("report --stdio -t , -F overhead,sample,symbol", "level_")
        self.assert_same_rows("report --stdio --sort overhead,srcfile -q", r"chain\.c")
        self.assert_same_rows("report --stdio --no-call-graph --hierarchy --group", "level_|chain")
        header = self.hotwait("report", "--header-only").stdout
        self.assertRegex(header, "# cmdline : perf record .*\n# event : name = cpu-clock")
        self.assertEqual(body(header), [])
        self.assertTrue(self.hotwait("report", "--stdio", "--header").stdout.startswith(header))
        self.assertIn("no sample has the field addr",
                      self.hotwait("script", "-F", "ip,addr", status=1).stderr)

    def test_with_stacks(self):
        self.perf_record(*USER_CLOCK, "-g", program("chain.c", "-O0"), 20)
        self.assert_same("script -F comm,pid,tid,time,event,ip,sym,dso", "^chain|level_| main ")
        self.assert_same("script -F tid,ip --max-stack 1")
        for line in ("report --stdio --no-children -g folded,0,caller,count -s comm",
                     "report --stdio --no-children -g folded,0,caller,period -s sym"):
            self.assert_same_rows(line, r"main;level_1(;level_\d)*$")
        self.assert_same_rows("report --stdio -t ';' -g none", "level_")
        self.assertIn("level_1\n", self.hotwait("report", "-g", "--stdio", "-g").stdout)
        self.assert_same_rows("report --stdio --no-children -q -g folded,0", r"% level_\d;.*main")

    def test_several_events(self):
        self.perf_record("-e", "cpu-clock:u,page-faults:u", "-F", 5000, program("chain.c"), 20)
        self.assert_same("script -F time,period,event,ip")
        self.assert_same_rows("report --stdio --group -n -s dso", "chain")
        self.assert_same_rows("report --stdio -q -s dso", "chain")


class Invented(Beside):
    LOAD, STORE = 0x2, 0x4
    HIT, MISS, L1, L3 = (bit << 5 for bit in (0x2, 0x4, 0x8, 0x40))
    SNOOP_NONE, SNOOP_HITM, TLB_L1_HIT = 0x2 << 19, 0x10 << 19, 0xa << 26

    def setUp(self):
        super().setUp()
        self.binary = program("chain.c")
        symbols = self.run_command("nm", self.binary).stdout
        self.caller, self.callee = (BASE + int(re.search(rf"(\w+) T {name}", symbols)[1], 16)
                                    for name in ("level_2", "level_3"))
        call = re.search(r"(?s)<level_2>:.*?(\w+):\t[^\n]*<level_3>",
                         self.run_command("objdump", "-d", self.binary).stdout)
        if max(self.caller, self.callee) >= BASE + 0x2000 or self.callee < BASE + 0x1000:
            self.skipTest("the program's code is not in its second page")
        self.call = BASE + int(call[1], 16)
        branches = [(self.call, self.callee, 0x52), (self.caller, self.caller, 0x1)]
        near = Sample(self.callee, 0x1000, 10, self.LOAD | self.HIT | self.L1 | self.SNOOP_NONE |
                      self.TLB_L1_HIT, branches)
        far = Sample(self.caller, 0x2040, 270, self.STORE | self.MISS | self.L3 | self.SNOOP_HITM,
                     branches[1:])
        (self.dir / "perf.data").write_bytes(invent(str(self.binary), [near] * 3 + [far]))

    def test_script(self):
        self.assert_same("script -F ip,addr,weight")
        # Each version of perf has more to say of a source and of a branch.
        ours, theirs = (re.findall(r"(?m)^ *(\w+) \|OP (\w+)\|LVL ([^|]+)\|SNP (\w+)\|TLB ([^|]+)",
                                   text) for text in self.both("script -F data_src"))
        self.assertEqual((len(ours), ours), (4, theirs))
        ours, theirs = (re.findall(r"0x\w+/0x\w+/./././\d+/|PERF_RECORD_MMAP2.*", text)
                        for text in self.both("script -F ip,brstack --show-mmap-events"))
        self.assertEqual((len(ours), ours), (8, theirs))

    def test_accesses_weigh_their_cost(self):
        self.assertEqual(body(self.hotwait(*"mem -t load report --sort mem,snoop".split()).stdout),
                         [["90.00%", "1", "L3", "miss", "HitM"],
                          ["10.00%", "3", "L1", "hit", "None"]])
        rows = self.json("report", "--sort", "branch,daddr")["rows"]
        self.assertEqual((rows[0]["branch"], rows[0]["daddr"], rows[0]["samples"]),
                         (f"{self.call:#x}/{self.callee:#x}", "0x1000", 3))

    def test_llvm_profgen_reads_the_branches(self):
        tools = glob.glob("/usr/bin/llvm-profgen*")
        if not tools:
            self.skipTest("llvm-profgen is not installed")
        script = self.hotwait("script", "-F", "ip,brstack", "--show-mmap-events").stdout
        (self.dir / "script").write_text(script)
        self.run_command(tools[0], "--perfscript=script", f"--binary={self.binary}",
                         "--format=text", "--output=profile")
        self.assertRegex((self.dir / "profile").read_text(), r"(?m)^ .* level_3:3$")


class Injected(PerfCase):
    def test_generated_code_is_named(self):
        self.perf_record(*USER_CLOCK, "-k", "mono", "--call-graph", "dwarf,512", program("jit.c"),
                         "dump")
        self.hotwait("inject", "-i", "perf.data", "-o", "out", "--jit")
        for dump in self.dir.glob("jit-*.dump"):
            dump.unlink()
        self.assertRegex(self.hotwait("script", "-i", "out").stdout, r"\t +\w+ [^[]+ \(\[JIT\]\)")

    def test_waits_and_delays(self):
        events = ["-e", "sched:sched_switch", "-e", "sched:sched_waking", "--switch-events", "-g"]
        if self.perf_record(*events, program("pingpong.c"), 20, 30, status=None).returncode:
            self.skipTest("perf cannot record tracepoints here")
        self.hotwait("inject", "-i", "perf.data", "-o", "out", "--sched-stat")
        stacks = self.folded("-i", "out", "--view", "wait")
        asleep_us = sum(weight for stack, weight in stacks.items() if "nanosleep" in str(stack))
        self.assertGreater(asleep_us, 29000)
        # The two threads share a CPU, so each waits for it while the other finishes its turn.
        latency = self.hotwait("sched", "latency", "-i", "out")
        self.assertEqual(latency.stderr, "")
        delays = re.findall(r"avg: +([\d.]+) ms", latency.stdout)
        self.assertEqual([float(delay) > 0 for delay in delays], [True, True])


class OfARecording(support.Case):
    method = "perf"

    def test_stacks_are_cut_and_turned(self):
        self.record("-q", program("chain.c"), 100)
        report = self.hotwait("report", "--stdio", "-G", "--max-stack", 2, "--inline",
                              "--no-children", "-g", "folded,0", "--symbol", "level_3").stdout
        self.assertEqual([row[1] for row in body(report)[1:]], ["level_2;level_3"])
        addresses = re.findall(r"\[0x(\w+)\(0x(\w+)\).*/chain\n",
                               self.hotwait("script", "--show-mmap-events").stdout)
        start, size = (int(number, 16) for number in addresses[0])
        for row in body(self.hotwait("script", "-G", "-F", "ip", "-S", "level_3").stdout):
            self.assertIn(int(row[0], 16), range(start, start + size))

    def test_names_stay_mangled(self):
        (self.dir / "a.cpp").write_text(
            "#include <ctime>\nvolatile long n;\nnamespace a { void b(int) {"
            "while (std::clock() < 60000) for (int i = 0; i < 99999; i++) n = i; } }\n"
            "int main() { a::b(1); }")
        support.require("g++")
        self.run_command("g++", "a.cpp")
        self.record("-q", "./a.out")
        self.assertIn("a::b", self.hotwait("report", "--stdio").stdout)
        self.assertIn("[.] _ZN1a1bEi\n", self.hotwait("report", "--stdio", "--no-demangle").stdout)

    def test_intel_syntax(self):
        support.require("objdump")
        if os.uname().machine != "x86_64":
            self.skipTest("only x86 has two syntaxes")
        self.record("-q", program("chain.c"))
        listing = self.hotwait("annotate", "--stdio", "-l", "-M", "intel", "level_3").stdout
        self.assertIn("QWORD PTR", listing)
        self.assertIn("chain.c:14", listing)
