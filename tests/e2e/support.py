"""What the end-to-end tests share: running hotwait, building programs, reading its output."""

import atexit
import collections
import functools
import json
import math
import os
import resource
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HOTWAIT_BUILD", ROOT / "build")).resolve()
PROGRAMS = ROOT / "tests" / "programs"
IS_ROOT = os.geteuid() == 0
NOBODY = 65534

# A shell starts a background job with these ignored, and every program here would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)


@functools.cache
def scratch():
    """A folder for this run that an ordinary user can read, as the checkout may not be."""
    folder = Path(tempfile.mkdtemp(prefix="hotwait-test-"))
    folder.chmod(0o755)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@functools.cache
def hotwait_path():
    return shutil.copy(BUILD / "hotwait", scratch())


@functools.cache
def is_sanitized():
    return b"__asan_init" in Path(hotwait_path()).read_bytes()


def limit(which, amount):
    """A preexec_fn that sets a resource's soft and hard limits."""
    return lambda: resource.setrlimit(which, (amount, amount))


def require(*tools):
    for tool in tools:
        if not shutil.which(tool):
            raise unittest.SkipTest(f"{tool} is not installed")


@functools.cache
def program(source, *flags, compiler=None):
    """Builds tests/programs/SOURCE with -O2 -g and the flags, once, and returns its path."""
    output = Path(tempfile.mkdtemp(dir=scratch())) / Path(source).stem
    output.parent.chmod(0o755)
    compiler = compiler or ("g++" if source.endswith(".cpp") else "gcc")
    require(compiler)
    subprocess.run([compiler, "-O2", "-g", "-pthread", f"-I{PROGRAMS}", "-o", output,
                    PROGRAMS / source, *flags], check=True)
    return output


def identity(unprivileged):
    """Arguments for subprocess that make the child an ordinary user, if we are not one."""
    if unprivileged and IS_ROOT:
        return {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    return {}


@functools.cache
def method_refusal(method, unprivileged):
    """Why this capture method cannot be used here, or None."""
    with tempfile.TemporaryDirectory(dir=scratch()) as folder:
        os.chmod(folder, 0o777)
        done = subprocess.run([hotwait_path(), "record", "-q", "--capture", method, "true"],
                              cwd=folder, capture_output=True, text=True, timeout=60,
                              **identity(unprivileged))
    if done.returncode not in (0, 125):
        raise AssertionError(f"hotwait died with status {done.returncode}: {done.stderr}")
    # A kernel that has all that the programs need, and still refuses them, shows a fault of ours.
    if "loading the BPF programs: Argument list too long" in done.stderr:
        raise AssertionError(f"the verifier gave up on the BPF programs: {done.stderr}")
    return done.stderr.strip() if done.returncode else None


def share_tolerance(share, samples, floor=0.0):
    """Four standard errors of a share that was measured with this many samples."""
    return max(floor, 4 * math.sqrt(share * (1 - share) / max(samples, 1)))


def wait_until(condition, what):
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.02)


class Stacks(collections.Counter):
    """Folded stacks: a weight for each tuple of thread name and frames."""

    def under(self, *names):
        """The weight of the stacks that hold all of these frames."""
        return sum(weight for stack, weight in self.items() if all(n in stack for n in names))

    def at(self, name):
        """The weight of the stacks that end in this frame."""
        return sum(weight for stack, weight in self.items() if stack[-1] == name)

    def whole_share(self):
        return 1 - self.under("[truncated]") / self.total()


class Case(unittest.TestCase):
    """A test that runs in an empty folder of its own."""

    # A subclass sets these to run the same tests under another method, or without privilege.
    method = None
    unprivileged = False

    def setUp(self):
        if self.method and (refusal := method_refusal(self.method, self.unprivileged)):
            self.skipTest(refusal)
        self.dir = Path(tempfile.mkdtemp(dir=scratch()))
        self.dir.chmod(0o777)
        self.addCleanup(shutil.rmtree, self.dir, ignore_errors=True)

    def program(self, source, *flags):
        """The same as program(), for tests that guests share."""
        return program(source, *flags)

    def run_command(self, *words, status=0, **options):
        """Runs a command to its end, and checks its exit status unless that is None."""
        options = {"cwd": self.dir, "capture_output": True, "text": True, "timeout": 120,
                   **identity(self.unprivileged), **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        done = subprocess.run([str(word) for word in words], **options)
        if status is not None:
            self.assertEqual(done.returncode, status, f"{words}\n{done.stderr}")
        return done

    def start(self, *words, **options):
        """Starts a command, which is killed at the end of the test if it still runs."""
        process = subprocess.Popen([str(word) for word in words], cwd=self.dir, text=True,
                                   **{**identity(self.unprivileged), **options})
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def hotwait(self, *words, **options):
        return self.run_command(hotwait_path(), *words, **options)

    def record_words(self, *words):
        capture = ["--capture", self.method] if self.method else []
        return [hotwait_path(), "record", *capture, *words]

    def record(self, *words, **options):
        return self.run_command(*self.record_words(*words), **options)

    def json(self, command, *words):
        return json.loads(self.hotwait(command, "--json", *words).stdout)

    def finding_ids(self, *words):
        return {finding["id"] for finding in self.json("report", *words)["findings"]}

    def folded(self, *words):
        stacks = Stacks()
        for line in self.hotwait("export", "--format", "folded", *words).stdout.splitlines():
            frames, weight = line.rsplit(" ", 1)
            stacks[tuple(frames.split(";"))] += int(weight)
        return stacks
