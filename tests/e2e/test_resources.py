"""What each wait was on, and which command cost what, under each method."""

import gzip
import os
import subprocess
from pathlib import Path

import support
from stacks import StackCase


class Checks:
    def run_mode(self, *words):
        return self.record("-q", self.program("resources.c"), *words).stdout

    def waits_in(self, function, *reasons):
        """The system call and resource of each blocked wait under a function of the main thread."""
        rows = self.json("report", "--view", "wait", "--sort", "reason,syscall,resource,symbol")
        return {(row["syscall"], row["resource"]) for row in rows["rows"]
                if row["symbol"] == function and row["reason"] in reasons}

    def test_a_socket_is_named_by_its_peer_or_its_listener(self):
        address = f"tcp 127.0.0.1:{self.run_mode('sockets').strip()}"
        self.assertEqual(self.waits_in("in_client", "socket"), {("read", address)})
        self.assertEqual(self.waits_in("in_server", "socket"), {("read", f"{address} (clients)")})
        self.assertEqual(self.waits_in("in_unix", "socket"), {("read", "unix local.socket")})
        for function in "in_poll", "in_epoll":
            self.assertEqual({name for _, name in self.waits_in(function, "poll")}, {address})

        rows = self.json("report", "--view", "wait", "--sort", "resource", "--resource",
                         "local.socket", "--syscall", "read")["rows"]
        self.assertEqual([(row["resource"], row["count"]) for row in rows],
                         [("unix local.socket", 1)])
        self.assertGreater(rows[0]["longest_ns"], 0.9 * rows[0]["self"])
        for words in ["script", "--view", "wait"], ["report", "--summary"]:
            self.assertIn(address, self.hotwait(*words).stdout, words)
        pprof = self.hotwait("export", "--view", "wait", "--format", "pprof", text=False).stdout
        self.assertIn(address.encode(), gzip.decompress(pprof))

    def test_a_reused_descriptor_never_gives_another_file_s_name(self):
        self.run_mode("reuse")
        for function, name in (("in_first", "first"), ("in_second", "second"),
                               ("in_swapped", "second")):
            self.assertEqual(self.waits_in(function, "pipe"), {("read", f"{self.dir}/{name}.fifo")})

    def test_a_file_lock_names_its_file_and_its_holder(self):
        for call in "flock", "fcntl":
            self.run_mode(call)
            row, = (row for row in self.json("report", "--summary")["blocked"]
                    if row["reason"] == "file lock")
            self.assertEqual((row["syscall"], row["resource"], row["peer"], row["symbol"]),
                             (call, f"{self.dir}/app.lock", "resources", f"in_{call}"))

    def test_a_pipe_is_named_by_its_other_end_and_the_path_follows_it(self):
        self.record("-q", "sh", "-c", "sleep 0.3 | (sleep 0.1; exec cat)")
        rows = self.json("report", "--view", "wait", "--sort", "comm,reason,resource")["rows"]
        names = {row["resource"] for row in rows if (row["comm"], row["reason"]) == ("cat", "pipe")}
        self.assertLessEqual(names, {"pipe from sleep"})
        self.run_mode("writer")
        self.assertIn(("writer", "sleep"),
                      [(step["comm"], step["reason"]) for step in self.json("path")["steps"]])

    def test_a_wrapper_s_row_is_split_at_its_callers(self):
        self.run_mode("wrapper")
        rows = [(row["symbol"], row["callers"], row["count"])
                for row in self.json("report", "--summary")["blocked"] if row["reason"] == "sleep"]
        self.assertCountEqual([row[:2] for row in rows],
                              [("wait_for", ["for_the_client"]), ("wait_for", ["for_the_row"])])


class Bpf(Checks, support.Case):
    method = "bpf"

    def require_disk(self):
        kind = subprocess.check_output(["stat", "-f", "-c", "%T", self.dir], text=True).strip()
        if kind not in ("ext2/ext3", "xfs", "btrfs"):
            self.skipTest(f"{kind} may never wait for a disk")

    def test_a_synchronous_write_names_its_file(self):
        self.require_disk()
        self.record("-q", "dd", "if=/dev/zero", "of=out", "bs=4k", "count=20", "oflag=dsync")
        self.assertIn(("disk", "write", f"{self.dir}/out"),
                      [(row["reason"], row["syscall"], row["resource"])
                       for row in self.json("report", "--summary")["blocked"]])

    def test_a_page_fault_names_its_mapped_file(self):
        self.require_disk()
        if b"btf_trace_mm_filemap_fault" not in Path("/sys/kernel/btf/vmlinux").read_bytes():
            self.skipTest("before Linux 6.11 no tracepoint tells which file a fault is on")
        (self.dir / "mapped").write_bytes(os.urandom(1 << 19))
        self.run_mode("fault", "mapped")
        self.assertEqual(self.waits_in("in_fault", "page fault"),
                         {("[none]", f"{self.dir}/mapped")})

    def test_the_files_of_one_folder_come_to_share_a_name(self):
        self.run_mode("many", 300)
        rows = self.json("report", "--view", "wait", "--sort", "resource", "--resource", "many")
        counts = {Path(row["resource"]).name: row["count"] for row in rows["rows"]}
        self.assertEqual(len(counts), 201)
        self.assertEqual(counts["*"], 100)


class Perf(Checks, StackCase):
    method = "perf"
    unprivileged = True

    def test_the_summary_begins_with_the_costliest_command(self):
        (self.dir / "big").write_bytes(os.urandom(18 << 20))
        summary = self.record("sh", "-c", "cat big | gzip | wc -c").stderr
        commands = self.json("report", "--summary")["commands"]
        self.assertEqual(commands[0]["command"], "gzip")
        self.assertRegex(summary.split("\n\n")[1], r"^COMMANDS.*\n.*% +gzip ")
        rows = self.json("report", "--view", "wall", "--sort", "command")["rows"]
        self.assertIn("cat big", [row["command"] for row in rows])

    def test_memory_that_grows_throughout_is_a_finding(self):
        self.run_mode("grow")
        self.assertIn("memory-growth", self.finding_ids())
        recording = self.json("report")["recording"]
        self.assertAlmostEqual(recording["peak_rss_bytes"] >> 20, 60, delta=8)
        self.run_mode("steady")
        self.assertNotIn("memory-growth", self.finding_ids())


class Timer(Checks, StackCase):
    method = "timer"
    unprivileged = True
