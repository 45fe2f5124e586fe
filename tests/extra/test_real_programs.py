"""Programs that we did not write give the same output, status and call results as they do alone."""

import functools
import hashlib
import http.client
import os
import pty
import random
import select
import subprocess

import support
from support import PROGRAMS, Case, program, require

PYTHON = "/usr/bin/python3"
TRANSFERS = """
import os, shutil, socket, threading, zlib
shutil.copyfile("large", "copy")
size = os.path.getsize("copy")
near, far = socket.socketpair()
with open("copy", "rb") as file:
    threading.Thread(target=os.sendfile, args=(near.fileno(), file.fileno(), 0, size)).start()
    print(zlib.crc32(far.recv(size, socket.MSG_WAITALL)), len(os.getrandom(size)))
"""
EVENT_LOOP = """
import asyncio
async def count():
    for _ in range(100):
        sum(range(20000))
        await asyncio.sleep(0.0005)
    return 4
exit(asyncio.run(count()))
"""
COMMANDS = {
    "pipeline": ["sh", "-c", "seq 200000 | tac | sort -n | uniq | sha256sum"],
    "cp": ["sh", "-c", "cp --reflink=auto large copy && cmp large copy"],
    "tar": ["sh", "-c", "tar -chf - --owner=0 --group=0 large | tar -xOf - | cksum"],
    "dd": ["sh", "-c", "dd if=/dev/urandom bs=8M count=4 status=noxfer | wc -c"],
    "gzip": ["sh", "-c", "seq 500000 | gzip -n | gzip -d | cksum"],
    "xz": ["sh", "-c", "seq 300000 | xz -1 -T2 --block-size=256K | xz -d | cksum"],
    "git": ["git", "hash-object", "large"],
    "perl": ["perl", "-e", "$s += $_ for 1..2e6; syswrite STDOUT, $s x 1e5; exit 7"],
    "awk": ["awk", "BEGIN { for (i = 0; i < 1e6; i++) s += i % 7; print s; exit 2 }"],
    "python transfers": [PYTHON, "-c", TRANSFERS],
    "python event loop": [PYTHON, "-c", EVENT_LOOP],
}


@functools.cache
def large_file():
    path = support.scratch() / "large"
    path.write_bytes(random.Random(1).randbytes(32 << 20))
    return path


@functools.cache
def go_server():
    require("go")
    path = support.scratch() / "file_server"
    subprocess.run(["go", "build", "-o", path, PROGRAMS / "file_server.go"], check=True,
                   env={**os.environ, "CGO_ENABLED": "0"})
    return path


class RealPrograms:
    alone = {}  # each program's outcome, for all methods

    def setUp(self):
        super().setUp()
        (self.dir / "large").symlink_to(large_file())

    def outcome(self, run, recorder):
        """What `run` returns for the words that start a program, and the calls that ended early."""
        (self.dir / "copy").unlink(missing_ok=True)
        log = self.dir / "calls"
        log.write_text("")
        log.chmod(0o666)
        library = program("call_log.c", "-shared", "-fPIC")
        result = run(*recorder, "env", f"LD_PRELOAD={library}", f"CALL_LOG={log}", "LC_ALL=C",
                     "HOME=/nonexistent")
        return result, sorted(log.read_text().splitlines())

    def compare(self, name, run):
        if name not in self.alone:
            self.alone[name] = self.outcome(run, [])
        self.assertEqual(self.outcome(run, self.record_words("-q")), self.alone[name])
        return self.alone[name]

    def run_to_end(self, command, *start):
        done = self.run_command(*start, *command, status=None)
        return done.returncode, hashlib.sha256(done.stdout.encode()).hexdigest(), done.stderr

    def test_commands(self):
        for name, command in COMMANDS.items():
            with self.subTest(name):
                require(command[0], *{name} & {"gzip", "xz"})
                (status, _, errors), _ = self.compare(
                    name, functools.partial(self.run_to_end, command))
                self.assertEqual(status, {"perl": 7, "awk": 2, "python event loop": 4}.get(name, 0),
                                 errors)
        # A copy asks for more than the file holds, so the log is known to work.
        self.assertTrue(self.alone["cp"][1])

    def serve(self, *start):
        server = self.start(*start, go_server(), "large", stdout=subprocess.PIPE)
        client = http.client.HTTPConnection("127.0.0.1", int(server.stdout.readline()), timeout=60)
        self.addCleanup(client.close)
        bodies = set()
        for _ in range(5):
            client.request("GET", "/large")
            bodies.add(hashlib.sha256(client.getresponse().read()).digest())
        client.request("GET", "/quit")
        return server.wait(60), bodies

    def test_a_go_server(self):
        result, _ = self.compare("go", self.serve)
        self.assertEqual(result, (3, {hashlib.sha256(large_file().read_bytes()).digest()}))

    def converse(self, *start):
        terminal, other_end = pty.openpty()
        self.addCleanup(os.close, terminal)
        python = self.start(*start, "TERM=dumb", PYTHON, "-q", "-S", start_new_session=True,
                            stdin=other_end, stdout=other_end, stderr=other_end)
        os.close(other_end)
        screen = b""
        for count, line in enumerate([b"sum(i * i for i in range(10**6))", b"'x' * 200000",
                                      b"1 / 0", b"raise SystemExit(5)"]):
            while screen.count(b">>> ") <= count:
                self.assertTrue(select.select([terminal], [], [], 60)[0], screen[-200:])
                screen += os.read(terminal, 1 << 16)
            os.write(terminal, line + b"\n")
        return python.wait(60), screen

    def test_an_interactive_python(self):
        (status, screen), _ = self.compare("interactive", self.converse)
        self.assertEqual(status, 5)
        self.assertIn(b"333332833333500000", screen)


class Bpf(RealPrograms, Case):
    method = "bpf"


class Perf(RealPrograms, Case):
    method = "perf"
    unprivileged = True


class Timer(RealPrograms, Case):
    method = "timer"
    unprivileged = True
