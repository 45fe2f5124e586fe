"""The verdict on programs that are stuck in a known way, under each method."""

import re
import subprocess
import sys
from pathlib import Path
from random import Random

import support


def is_asleep(tid):
    return Path(f"/proc/{tid}/stat").read_text().rpartition(")")[2].split()[0] == "S"


class Checks:
    def start_stuck(self, ring):
        """Returns its pid, and the tid of each member by what that printed."""
        process = self.start(self.program("stuck.c"), ring, stdout=subprocess.PIPE)
        members = 1 if ring in ("gone", "socket", "fifo") else len(ring)
        tids = dict(map(int, process.stdout.readline().split()) for _ in range(members))
        support.wait_until(lambda: all(map(is_asleep, tids.values())), "every member to block")
        return process.pid, tids

    def verdict(self, ring):
        """The findings on a ring, and its members' tids. The verdict must lead the summary."""
        pid, tids = self.start_stuck(ring)
        summary = self.record("-p", pid, "--duration", 0.35).stderr.strip().splitlines()
        findings = {each["id"]: each["text"] for each in self.json("report")["findings"]}
        for kind in {"deadlock", "stuck"} & findings.keys():
            self.assertIn(summary[1].removeprefix("! ")[:40], findings[kind])
        return findings, tids

    def check_cycle(self, ring):
        findings, tids = self.verdict(ring)
        self.assertNotIn("lock-contention", findings)
        claims = findings["deadlock"].removeprefix("Deadlock: ").split("; ")
        self.assertEqual(len(claims), len(ring), claims)
        for index, letter in enumerate(ring):
            after = (index + 1) % len(ring)
            lock = re.escape(f"locks+{after * 40:#x}" if after else "locks")
            what = {"m": f"mutex {lock}, held by thread {tids[after]}",
                    "j": f"thread {tids[after]} to end",
                    "f": rf"file lock \S*/{after}\.lock, held by stuck \(pid {tids[after]}\)",
                    "p": "a pipe from stuck"}[letter]
            self.assertRegex(findings["deadlock"],
                             rf"member \(thread {tids[index]}\) waits for {what}[;.]")

    def test_a_cycle_of_threads_is_given_whole(self):
        random = Random(f"threads {self.method}")
        self.check_cycle("m" + "".join(random.choices("mj", k=random.randint(1, 4))))

    def test_a_cycle_of_processes_is_given_whole(self):
        if Path("/proc/sys/kernel/yama/ptrace_scope").exists() and self.unprivileged:
            self.skipTest("Yama may keep an ordinary user from the children")
        random = Random(f"processes {self.method}")
        # The last waits for the first, whose other children might write to a pipe for all we know.
        self.check_cycle("".join(random.choices("fp", k=random.randint(0, 2))) + "pf")

    def test_a_parent_that_waits_before_it_reads(self):
        if Path("/proc/sys/kernel/yama/ptrace_scope").exists() and self.unprivileged:
            self.skipTest("Yama may keep an ordinary user from the children")
        script = ("import subprocess; child = subprocess.Popen('yes', stdout=subprocess.PIPE); "
                  "print(child.pid, flush=True); child.wait()")
        parent = self.start(sys.executable, "-c", script, stdout=subprocess.PIPE)
        child = int(parent.stdout.readline())
        support.wait_until(lambda: is_asleep(parent.pid) and is_asleep(child), "both to block")
        self.assertRegex(self.record("-p", parent.pid, "--duration", 0.35).stderr,
                         rf"Deadlock: .* waits for yes \(pid {child}\) to end")

    def test_a_lock_that_nobody_will_release(self):
        self.assertIn("locks, which it holds itself", self.verdict("m")[0]["deadlock"])
        self.assertIn("locks, whose owner has exited", self.verdict("gone")[0]["deadlock"])
        self.assertIn("owner has exited", self.hotwait("report", "--summary").stdout
                      .partition("BLOCKED")[2])

    def test_a_slow_lock_or_a_timeout_is_no_deadlock(self):
        findings, tids = self.verdict("ms")
        self.assertNotIn("deadlock", findings)
        self.assertIn(f"held by thread {tids[1]}, which is in member (sleep)", findings["stuck"])
        self.assertNotIn("deadlock", self.verdict("mt")[0])

    def test_a_peer_that_has_not_answered(self):
        findings, tids = self.verdict("socket")
        port, = tids
        self.assertIn(f"tcp 127.0.0.1:{port}, which has not answered", findings["stuck"])
        self.assertEqual(self.json("path")["steps"][-1]["resource"], f"tcp 127.0.0.1:{port}")
        self.assertIn("quiet.fifo, whose other end nobody", self.verdict("fifo")[0]["stuck"])

    def test_children_that_exist_are_taken_unless_left_out(self):
        pid, tids = self.start_stuck("fs")
        for flags, expected in ([], set(tids.values())), (["-i"], {pid}):
            self.record("-q", *flags, "-p", pid, "--duration", 0.15)
            rows = self.json("report", "--view", "wait", "--sort", "pid")["rows"]
            self.assertEqual({row["pid"] for row in rows}, expected)


class Bpf(Checks, support.Case):
    method = "bpf"


class Perf(Checks, support.Case):
    method = "perf"
    unprivileged = True


class Timer(Checks, support.Case):
    method = "timer"
    unprivileged = True
