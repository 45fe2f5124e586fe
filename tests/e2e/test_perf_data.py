"""Fresh recordings of perf's, against what perf itself reads from them."""

import collections
import functools
import json
import os
import shutil
import signal
import struct
import subprocess
import tempfile
import time

import support
from support import program

# perf mounts tracefs if it can, and leaves it mounted.
PERF = ["unshare", "--mount", "perf"] if support.IS_ROOT else ["perf"]
QUICK = ["-q", "--no-bpf-event", "-o", "perf.data"]
CLOCK = ["-e", "cpu-clock", "-F", "5000"]
if not support.IS_ROOT:
    CLOCK.append("--user-callchains")  # or newer kernels refuse perf its call chains
DWARF = ["--call-graph", "dwarf,4096", "-m", "4M" if support.IS_ROOT else "512K"]


@functools.cache
def perf_refusal():
    if not shutil.which("perf"):
        return "perf is not installed"
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run([*PERF, "record", *QUICK, "-B", "-N", *CLOCK, "true"], cwd=folder,
                              capture_output=True, text=True, timeout=60)
    return f"perf cannot record here: {done.stderr[:200]}" if done.returncode else None


class PerfCase(support.Case):
    def setUp(self):
        if refusal := perf_refusal():
            self.skipTest(refusal)
        super().setUp()
        self.environment = {**os.environ, "HOME": str(self.dir), "DEBUGINFOD_URLS": ""}
        self.environment.pop("PERF_BUILDID_DIR", None)

    def run_command(self, *words, **options):
        return super().run_command(*words, env=self.environment, **options)

    def perf(self, *words, **options):
        return self.run_command(*PERF, *words, **options)

    def perf_record(self, *words, cache=False, **options):
        return self.perf("record", *QUICK, *([] if cache else ["-N"]), *words, **options)

    def perf_counts(self):
        """Samples by symbol in the program, and in all."""
        lines = self.perf("script", "-G", "-F", "ip,sym,dso", "-i", "perf.data").stdout.splitlines()
        symbols = [line.split()[1] for line in lines if line.endswith("/chain)")]
        return collections.Counter(s for s in symbols if s.startswith("level_")), len(lines)

    def our_counts(self, *words):
        rows = self.json("report", "--no-inline", "--sort", "symbol", *words)["rows"]
        named = {row["symbol"]: row["samples"] for row in rows
                 if row["symbol"].startswith("level_")}
        return +collections.Counter(named), sum(row["samples"] for row in rows)

    def assert_counts_equal_perfs(self):
        ours = self.our_counts()
        self.assertGreater(ours[0].total(), 20)
        self.assertEqual(ours, self.perf_counts())

    def assert_chain_is_whole(self, *words):
        stacks = self.folded("--weight", "samples", *words)
        self.assertGreater(stacks.under("level_3"), 20)
        for stack in stacks:
            if "level_3" in stack:
                self.assertNotIn("[truncated]", stack)
                start = stack.index("main")
                self.assertEqual(stack[start:start + 4], ("main", "level_1", "level_2", "level_3"))


class Forms(PerfCase):
    def test_plain(self):
        self.perf_record(*CLOCK, program("chain.c"))
        self.assert_counts_equal_perfs()
        self.assertEqual(self.json("report")["recording"]["capture"], "perf.data")

    def test_frame_pointers(self):
        self.perf_record(*CLOCK, "-g", program("chain.c", "-O0"))
        self.assert_counts_equal_perfs()
        stacks = self.folded("--weight", "samples")
        whole = sum(weight for stack, weight in stacks.items()
                    if stack[-3:] == ("level_1", "level_2", "level_3")
                    and "[truncated]" not in stack)
        self.assertGreater(whole, 0.9 * stacks.at("level_3"))

    def test_raw_stacks_compressed(self):
        self.perf_record(*CLOCK, *DWARF, "-z", program("chain.c"))
        self.assert_counts_equal_perfs()
        self.assert_chain_is_whole()

    def test_folder(self):
        self.perf_record(*CLOCK, *DWARF, "--threads", program("chain.c"))
        self.assertTrue((self.dir / "perf.data" / "data.0").exists())
        self.assert_counts_equal_perfs()
        self.assert_chain_is_whole()
        self.assertIn("name the folder",
                      self.hotwait("report", "-i", "perf.data/data", status=1).stderr)

    def test_pipe_on_standard_input(self):
        stream = self.perf_record(*CLOCK, *DWARF, "-o", "-", program("chain.c"), text=False).stdout
        (self.dir / "perf.data").write_bytes(stream)
        self.hotwait("import", "-", "-o", "piped.data", input=stream, text=False)
        self.assertEqual(self.our_counts("-i", "piped.data"), self.perf_counts())
        self.assert_chain_is_whole("-i", "piped.data")

    def test_group_read_by_its_leader(self):
        self.perf_record("-e", "{cpu-clock,page-faults}:S", "-c", "200000", program("chain.c"))
        lines = self.perf("script", "-F", "event").stdout.split()
        events = {event["name"]: event["samples"] for event in self.json("report")["events"]}
        self.assertEqual(events, collections.Counter(line.removesuffix(":") for line in lines))

    def test_switch_records_are_waits(self):
        self.perf_record(*CLOCK, "--switch-events", "sleep", "0.1")
        recording = self.json("report")["recording"]
        self.assertGreater(recording["blocked_ns"], 0)
        self.assertGreater(recording["blocked_ns"] + recording["runnable_ns"], 90e6)

    def test_tracepoints(self):
        done = self.perf_record("-e", "sched:sched_switch", "--switch-events", *DWARF,
                                "sleep", "0.1", status=None)
        if done.returncode:
            self.skipTest("perf cannot record tracepoints here")
        lines = self.hotwait("script").stdout
        self.assertRegex(lines, r"prev_comm=sleep\b.*prev_state=1\b")
        self.assertEqual(self.json("report")["events"][0]["samples"],
                         len(self.perf("script", "-G", "-F", "event").stdout.split()))
        waits = self.folded("--view", "wait")
        asleep = [stack for stack in waits if any("nanosleep" in frame for frame in stack)]
        self.assertTrue(asleep, waits)
        self.assertNotIn("[truncated]", asleep[0])


class Binaries(PerfCase):
    def record_copy(self, *words, **options):
        self.copy = self.dir / "chain"
        shutil.copy(program("chain.c"), self.copy)
        self.perf_record(*CLOCK, *words, self.copy, **options)
        return self.our_counts()

    def rebuild(self):
        self.copy.unlink()
        shutil.copy(program("chain.c", "-O0"), self.copy)

    def test_build_id_cache(self):
        before = self.record_copy(cache=True)
        self.assertTrue(before[0])
        self.rebuild()
        self.assertEqual(self.our_counts(), before)

    def test_symfs_and_import(self):
        before = self.record_copy()
        kept = self.dir / "root" / self.copy.relative_to("/")
        kept.parent.mkdir(parents=True)
        shutil.copy(self.copy, kept)
        self.rebuild()
        self.assertEqual(self.our_counts(), ({}, before[1]))
        self.hotwait("import", "perf.data", "--symfs", "root", "-o", "kept.data")
        kept.unlink()
        self.assertEqual(self.our_counts("-i", "kept.data"), before)

    def test_rebuilt_without_a_build_id_on_record(self):
        before = self.record_copy("-B")
        self.assertTrue(before[0])
        self.rebuild()
        os.utime(self.copy, (time.time() + 1,) * 2)
        self.assertEqual(self.our_counts(), ({}, before[1]))


class Damage(PerfCase):
    def test_killed_recorder(self):
        recorder = self.start(*PERF, "record", *QUICK, "-N", *CLOCK, *DWARF, program("chain.c"),
                              "60000", start_new_session=True, stderr=subprocess.DEVNULL)
        path = self.dir / "perf.data"
        deadline = time.monotonic() + 60
        while not (path.exists() and path.stat().st_size > 2e6) and time.monotonic() < deadline:
            time.sleep(0.02)
        os.killpg(recorder.pid, signal.SIGKILL)
        recorder.wait()
        self.assertIn("perf was killed", self.hotwait("report", "--json").stderr)
        self.assert_chain_is_whole()

    def test_cut_off_and_garbled(self):
        self.perf_record(*CLOCK, program("chain.c"))
        whole = (self.dir / "perf.data").read_bytes()
        total = self.our_counts()[1]
        start, size = struct.unpack_from("<QQ", whole, 40)
        (self.dir / "cut").write_bytes(whole[:start + size - 1001])
        done = self.hotwait("report", "--json", "-i", "cut")
        self.assertIn("cut off", done.stderr)
        self.assertTrue(total - 40 < json.loads(done.stdout)["recording"]["samples"] < total)
        (self.dir / "header").write_bytes(whole[:60])
        self.assertIn("cannot read header", self.hotwait("report", "-i", "header", status=1).stderr)

    def test_failed_import_keeps_the_previous_file(self):
        (self.dir / "junk").write_text("no profile")
        (self.dir / "kept").write_text("before")
        self.hotwait("import", "junk", "-o", "kept", status=1)
        self.hotwait("import", "kept", "-o", "kept", status=2)
        self.assertEqual((self.dir / "kept").read_text(), "before")
        self.assertEqual(sorted(os.listdir(self.dir)), ["junk", "kept"])
