"""Running out of room costs what was being written, and nothing else."""

import errno
import os
import resource
import subprocess
from pathlib import Path

import support
from daemon_support import DaemonCase
from exports import InventedCase
from support import Case, limit, program, wait_until

PAGE = resource.getpagesize()


class SmallDisk:
    """A tmpfs in a private mount namespace, which we reach through the process that holds it."""

    complaint = os.strerror(errno.ENOSPC)
    options = {}

    def setUp(self):
        super().setUp()
        support.require("unshare", "mount")
        point = self.dir / "disk"
        point.mkdir()
        holder = self.start("unshare", "-m" if support.IS_ROOT else "-Urm", "sh", "-ec",
                            f"mount -t tmpfs -o size=4m,mode=700 small {point}; echo; read x",
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        if not holder.stdout.readline():
            self.skipTest(f"no private mount: {holder.stderr.read().strip()}")
        self.disk = Path(f"/proc/{holder.pid}/root{point}")

    def fill(self, pages_left):
        with open(self.disk / "filler", "wb", buffering=0) as filler:
            filler.write(bytes(4 << 20))
            if pages_left:
                filler.truncate(filler.tell() - pages_left * PAGE)

    def listing(self):
        return sorted(set(os.listdir(self.disk)) - {"filler"})


class SizeLimit:
    """What can be had everywhere: `ulimit -f`."""

    complaint = os.strerror(errno.EFBIG)

    def setUp(self):
        super().setUp()
        self.disk = self.dir / "disk"
        self.disk.mkdir()

    def fill(self, pages_left):
        self.options = {"preexec_fn": limit(resource.RLIMIT_FSIZE, pages_left * PAGE)}

    def listing(self):
        return sorted(os.listdir(self.disk))


class Recording:
    def setUp(self):
        super().setUp()
        self.file = self.disk / "app.data"
        self.file.write_text("precious")

    def test_with_no_room_nothing_is_run(self):
        self.fill(0)
        done = self.record("-o", self.file, "echo", "ran", status=125, **self.options)
        self.assertIn(self.complaint, done.stderr)
        self.assertEqual((done.stdout, self.listing()), ("", ["app.data"]))
        self.assertEqual(self.file.read_text(), "precious")

    def test_room_that_runs_out_is_told_at_once_and_the_target_goes_on(self):
        self.fill(1)
        script = f"{program('tree.c')} 1000000 & read x; kill $! && echo alive"
        recorder = self.start(*self.record_words("-F", 3000, "-o", self.file, "sh", "-c", script),
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              stderr=subprocess.PIPE, **self.options)
        self.addCleanup(recorder.stdin.close)
        warning = next((line for line in recorder.stderr if "no longer recording" in line), "")
        self.assertIn(self.complaint, warning)
        output, error = recorder.communicate("\n", timeout=60)
        self.assertEqual((recorder.returncode, output), (125, "alive\n"))
        self.assertIn("app.data.old the previous recording", error)
        self.assertEqual(self.listing(), ["app.data", "app.data.old"])
        self.assertEqual((self.disk / "app.data.old").read_text(), "precious")
        self.assertIn("incomplete-file", self.finding_ids("-i", self.file))


class Bpf(Recording, SmallDisk, Case):
    method = "bpf"


class Perf(Recording, SmallDisk, Case):
    method = "perf"


class Timer(Recording, SmallDisk, Case):
    method = "timer"


class RecordingLimited(Recording, SizeLimit, Case):
    method = "auto"


class Converting:
    def test_the_previous_output_stays(self):
        self.invent(samples=40000 if PAGE > 4096 else 2000)
        kept = self.disk / "kept"
        kept.write_text("precious")
        self.fill(1)
        for words in (["import", "hotwait.data"], ["archive"], ["export", "--format", "html"],
                      ["export", "--format", "pprof"]):
            with self.subTest(words):
                done = self.hotwait(*words, "-o", kept, status=1, **self.options)
                self.assertRegex(done.stderr, f"cannot write {kept}: .*{self.complaint}")
                self.assertEqual((kept.read_text(), self.listing()), ("precious", ["kept"]))


class ConvertingOnDisk(Converting, SmallDisk, InventedCase):
    pass


class ConvertingLimited(Converting, SizeLimit, InventedCase):
    pass


class Daemon(SmallDisk, DaemonCase):
    def test_it_keeps_its_recordings_says_why_it_fails_and_recovers(self):
        self.store = self.disk / "store"
        self.start_daemon("--interval", "0.1")
        self.gather(20)
        before = self.samples()

        def fails_when_full():
            self.fill(0)
            return self.status()["state"] == "failing"

        wait_until(fails_when_full, "the daemon to fail")
        self.assertIn(self.complaint, self.status()["failure"])
        self.assertIsNone(self.target.poll())
        self.assertGreaterEqual(self.samples(), before)

        (self.disk / "filler").unlink()
        self.daemon("start")
        self.gather(20)
        self.assertIsNone(self.status()["failure"])
