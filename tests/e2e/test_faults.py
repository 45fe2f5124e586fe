"""Recording while things go wrong: kills, overflows, tight limits, and files cut from under us."""

import contextlib
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import support
from exports import InventedCase
from support import Case, hotwait_path, limit, program, wait_until

SEEDS = range(5)
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def is_stopped(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] == "T"


def kill(pidfd):
    with contextlib.suppress(ProcessLookupError):
        signal.pidfd_send_signal(pidfd, signal.SIGKILL)


def dynamic_linker():
    return re.search(r"/\S+/ld-linux\S+", Path("/proc/self/maps").read_text())[0]


class Faults:
    """For each capture method."""

    def setUp(self):
        super().setUp()
        self.file = self.dir / "hotwait.data"

    def leave_previous(self):
        self.run_command("sh", "-c", "rm -f hotwait.data*; printf precious > hotwait.data")

    def start_on(self, *words):
        """A recorder, and a pidfd of its target, which is about to become this command."""
        recorder = self.start(*self.record_words("-q", "sh", "-c", 'echo $$; exec "$@"', "sh",
                                                 *words), **PIPES)
        target = os.pidfd_open(int(recorder.stdout.readline()))
        self.addCleanup(os.close, target)
        self.addCleanup(kill, target)
        return recorder, target

    def assert_complete(self):
        self.assertNotIn("incomplete-file", self.finding_ids())

    def test_the_recorder_killed_at_any_moment(self):
        words = self.record_words("sh", "-c", f"echo started; {program('tree.c')} 60; echo ended")
        began = time.monotonic()
        self.run_command(*words)
        life = time.monotonic() - began
        for seed in SEEDS:
            with self.subTest(seed=seed):
                self.leave_previous()
                recorder = self.start(*words, **PIPES)
                time.sleep(life * (seed + random.Random(seed).random()) / len(SEEDS))
                recorder.kill()
                self.assertIn(recorder.communicate(timeout=60)[0], ["", "started\nended\n"])
                previous = self.dir / "hotwait.data.old"
                self.assertEqual((previous if previous.exists() else self.file).read_bytes(),
                                 b"precious")
                if previous.exists() and self.file.exists():
                    self.assertEqual(self.json("report")["recording"]["capture"], self.method)

    def test_the_target_killed_at_any_moment(self):
        for seed in SEEDS:
            with self.subTest(seed=seed):
                recorder, target = self.start_on(program("family.c"), "churn", 1)
                time.sleep(0.1 * random.Random(seed).random() ** 4)
                kill(target)
                self.assertEqual(recorder.wait(60), -signal.SIGKILL, recorder.stderr.read())
                self.assert_complete()

    def test_a_target_killed_while_we_attach(self):
        for seed in SEEDS:
            with self.subTest(seed=seed):
                target = self.start(program("family.c"), "churn", 1, stdout=subprocess.PIPE,
                                    preexec_fn=limit(resource.RLIMIT_STACK, 256 << 10))
                target.stdout.readline()
                recorder = self.start(*self.record_words("-q", "-p", target.pid), **PIPES)
                time.sleep(0.2 * random.Random(seed).random() ** 4)
                target.kill()
                target.wait()
                complaint = recorder.communicate(timeout=60)[1]
                if recorder.returncode:
                    self.assertEqual(recorder.returncode, 125, complaint)
                    self.assertIn(f"no process {target.pid}", complaint)
                else:
                    self.assert_complete()

    def test_a_binary_or_its_debug_file_truncated_while_it_runs(self):
        support.require("objcopy")
        for seed in range(4):
            chance = random.Random(seed)
            victim = self.dir / ["app", "app.debug"][seed % 2]
            with self.subTest(seed=seed, victim=victim.name):
                self.run_command("sh", "-ec", f"""rm -f app app.debug
                    objcopy --only-keep-debug {program('tree.c')} app.debug
                    objcopy -S --add-gnu-debuglink=app.debug {program('tree.c')} app""")
                # The kernel lets nobody write to a file that it has itself executed.
                recorder, target = self.start_on(dynamic_linker(), "./app", 1000000)
                maps = Path(f"/proc/{recorder.pid}/maps")
                wait_until(lambda: f"{victim}\n" in maps.read_text(), "the recorder to map it")
                os.truncate(victim, chance.randrange(4096))
                time.sleep(0.05)
                kill(target)
                self.assertIn(-recorder.wait(60), [signal.SIGKILL, signal.SIGBUS, signal.SIGSEGV])
                self.assert_complete()

    def records_within(self, descriptors):
        self.leave_previous()
        stops = 12 if self.method == "timer" else 0
        done = self.record("-q", "sh", "-c", f"echo ran; {program('family.c')} execed 20 {stops}",
                           status=None, preexec_fn=limit(resource.RLIMIT_NOFILE, descriptors))
        if done.returncode:
            self.assertEqual((done.returncode, done.stdout), (125, ""), done.stderr)
            self.assertIn("ulimit -n", done.stderr)
            self.assertEqual(self.file.read_text(), "precious")
        return not done.returncode

    def test_with_few_descriptors_it_refuses_clearly_or_records_well(self):
        refused, enough = 7, 8
        while not self.records_within(enough):
            refused, enough = enough, 2 * enough
        while enough - refused > 1:
            middle = (refused + enough) // 2
            refused, enough = (refused, middle) if self.records_within(middle) else (middle, enough)
        # A little more, as how many are open depends on what another thread is reading just then.
        self.assertTrue(self.records_within(enough + 2))
        self.assertGreater(self.folded().under("main", "after_exec"), 0)

    def test_a_low_soft_limit_on_descriptors_binds_only_the_target(self):
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        done = self.record("-q", "sh", "-c", "ulimit -n", preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_NOFILE, (16, hard)))
        self.assertEqual(done.stdout, "16\n")


class RingFaults(Faults):
    """For the methods whose samples pass through a ring."""

    def test_each_sample_of_an_overflow_is_kept_or_counted(self):
        faults = 20000  # their stacks are more than the largest ring holds
        recorder = self.start(*self.record_words("-e", "page-faults", "-c", 1,
                                                 program("faulting.c"), faults), **PIPES)
        self.assertEqual(recorder.stdout.readline(), "ready\n")
        recorder.send_signal(signal.SIGSTOP)
        wait_until(lambda: is_stopped(recorder.pid), "the recorder to stop")
        print(file=recorder.stdin, flush=True)
        self.assertEqual(recorder.stdout.readline(), "done\n")
        recorder.send_signal(signal.SIGCONT)
        summary = recorder.communicate(timeout=60)[1]

        recording = self.json("report")["recording"]
        self.assertGreater(recording["lost"], 0)
        # The rest are those of starting and ending a program.
        self.assertIn(recording["samples"] + recording["lost"], range(faults, faults + 500))
        self.assertIn(f"{recording['lost']:,} samples", summary)
        self.assertIn(f"{recording['lost']:,} samples", self.hotwait("report", "--stdio").stdout)
        self.assertIn("lost-samples", self.finding_ids())

    def test_no_locked_memory_of_its_own_is_needed(self):
        done = self.record("-q", "sh", "-c", f"ulimit -l; {program('tree.c')} 30", status=None,
                           preexec_fn=limit(resource.RLIMIT_MEMLOCK, 0))
        if done.returncode:
            self.assertIn("ulimit -l", done.stderr)
            self.skipTest("this user's other recordings hold all of its locked memory")
        self.assertEqual(done.stdout, "0\n")
        self.assertGreater(self.folded().under("main", "level20"), 0)


class Bpf(RingFaults, Case):
    method = "bpf"


class Perf(RingFaults, Case):
    method = "perf"


class Timer(Faults, Case):
    method = "timer"


class LockedMemory(Case):
    method = "perf"
    unprivileged = True

    def test_once_it_is_used_up_perf_is_refused_and_the_timer_stands_in(self):
        if not support.IS_ROOT:
            self.skipTest("it takes root to be a user whose locked memory nothing else needs")
        options = {"user": 61000 + os.getpid() % 4000,
                   "preexec_fn": limit(resource.RLIMIT_MEMLOCK, 0)}
        for number in range(8):
            holder = self.start(*self.record_words("-o", number, program("family.c"), "reader"),
                                **PIPES, **options)
            if not holder.stdout.readline():
                break
        else:
            self.skipTest("this kernel's settings allow plenty of locked memory")
        self.assertIn("ulimit -l", holder.stderr.read())
        self.assertEqual(holder.wait(60), 125)
        if not support.method_refusal("timer", True):
            done = self.hotwait("record", "true", **options)
            self.assertRegex(done.stderr, r"(?s)with a timer.*locked\s+memory")


class Files(InventedCase):
    def setUp(self):
        super().setUp()
        self.invent()
        os.mkfifo(self.dir / "pipe")

    def test_a_command_killed_halfway_leaves_no_file(self):
        try:
            os.close(os.open(self.dir, os.O_TMPFILE | os.O_RDWR))
        except OSError:
            self.skipTest("this file system has no files without a name")
        for words in ["import", "-o", "x"], ["export", "-o", "x.svg"], ["archive", "-o", "x"]:
            command = self.start(hotwait_path(), *words, "-i", "pipe")
            with open(self.dir / "pipe", "wb"):
                command.kill()
                command.wait()
            self.assertEqual(sorted(os.listdir(self.dir)), ["hotwait.data", "pipe"])

    def test_a_recording_truncated_while_it_is_read_is_pointed_out(self):
        shutil.copy(self.dir / "hotwait.data", self.dir / "old")
        command = self.start(hotwait_path(), "diff", "old", "pipe", **PIPES)
        with open(self.dir / "pipe", "wb") as pipe:
            os.truncate(self.dir / "old", 100)
            pipe.write((self.dir / "hotwait.data").read_bytes())
        self.assertIn("old changed while it was being read", command.communicate(timeout=60)[1])
        self.assertIn(command.returncode, [0, 1])
