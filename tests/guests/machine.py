#!/usr/bin/env python3
"""Boots a guest and runs one shell command in it, with hotwait on its PATH."""

import argparse
import base64
import dataclasses
import os
import re
import select
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import images
import qemu

BOOT_SECONDS = 600
REPLY = re.compile(rb"@@reply (\d+) (\d+) (\d+)\n")
DIES_WITH_US = ("setpriv", "--pdeathsig", "KILL")
MOUNT = "mount -t 9p -o trans=virtio,msize=512000"


class GuestDied(Exception):
    """The guest stopped or did not answer in time, and is of no further use."""


class Guest:
    """A running system, to be closed. The folder `shared` has the same path inside it."""

    def __init__(self, board: qemu.Board, shared: Path) -> None:
        self.board = board
        self.shared = shared
        self._received = b""
        with tempfile.TemporaryDirectory(prefix="hotwait-guest-") as work:
            words = [*DIES_WITH_US, *qemu.command_line(board, shared, Path(work))]
            self._qemu = subprocess.Popen(words, bufsize=0, stdin=subprocess.PIPE,
                                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
            try:
                self._read_reply(time.monotonic() + BOOT_SECONDS)
                self._mount_folders()
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        with self._qemu:
            self._qemu.kill()

    def run(self, script: str, *, cwd: Path | None = None, unprivileged: bool = False,
            timeout: float = 300) -> subprocess.CompletedProcess[bytes]:
        """Runs a script in busybox's shell, as root or as nobody. The timeout is in host time."""
        request = f"cd {shlex.quote(str(cwd or self.shared))} || exit\n{script}\n"
        if unprivileged:
            request = f"su nobody -c {shlex.quote(f'PATH=/bin:/usr/bin; {request}')}"
        if self._qemu.poll() is not None:
            raise GuestDied(f"the {self.board.name} guest has stopped")
        assert self._qemu.stdin
        unsent = b"%d\n%s" % (len(request.encode()), request.encode())
        while unsent:
            unsent = unsent[self._qemu.stdin.write(unsent):]
        return subprocess.CompletedProcess(script, *self._read_reply(time.monotonic() + timeout))

    def output(self, script: str) -> str:
        """Runs as root a script that must succeed."""
        done = self.run(script)
        if done.returncode:
            raise RuntimeError(f"{script[:200]}: status {done.returncode}: {done.stderr.decode()}")
        return done.stdout.decode()

    def put(self, path: Path) -> None:
        """Makes a file or empty folder under `shared` appear, on a board that cannot share."""
        if self.board.virtio_bus:
            return
        name = shlex.quote(str(path))
        if path.is_dir():
            self.output(f"mkdir -p -m 777 {name}")
            return
        self.output(f"mkdir -p {shlex.quote(str(path.parent))} && base64 -d >{name} <<END\n"
                    f"{base64.encodebytes(path.read_bytes()).decode()}END\n"
                    f"chmod {path.stat().st_mode & 0o777:o} {name}")

    def get(self, path: Path) -> None:
        """The other way, for a file."""
        if not self.board.virtio_bus:
            path.write_bytes(base64.b64decode(self.output(f"base64 {shlex.quote(str(path))}")))

    def _mount_folders(self) -> None:
        shared = shlex.quote(str(self.shared))
        script = f"mkdir -p -m 777 {shared}"
        if self.board.virtio_bus:
            script += f" && {MOUNT},cache=mmap shared {shared}"
            script += f" && {MOUNT},cache=loose,ro modules /lib/modules"
        self.run(script, cwd=Path("/")).check_returncode()

    def _receive_more(self, deadline: float) -> None:
        console = self._qemu.stdout
        assert console
        ready, _, _ = select.select([console], [], [], max(0, deadline - time.monotonic()))
        data = os.read(console.fileno(), 1 << 16) if ready else b""
        if not data:
            self.close()
            raise GuestDied(f"the {self.board.name} guest {'stopped' if ready else 'timed out'}; "
                            f"its last words: {self._received[-3000:].decode(errors='replace')}")
        self._received += data

    def _read_reply(self, deadline: float) -> tuple[int, bytes, bytes]:
        while not (header := REPLY.search(self._received)):
            self._receive_more(deadline)
        status, stdout_size, stderr_size = map(int, header.groups())
        middle = header.end() + stdout_size
        end = middle + stderr_size
        while len(self._received) < end:
            self._receive_more(deadline)
        reply, self._received = self._received, self._received[end:]
        return status, reply[header.end():middle], reply[middle:end]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("board", choices=qemu.BOARDS)
    parser.add_argument("command")
    parser.add_argument("--share", type=Path, metavar="FOLDER",
                        help="the command's working folder; by default an empty one")
    parser.add_argument("--user", action="store_true", help="run as an ordinary user")
    parser.add_argument("--cpu", help="QEMU's CPU model")
    parser.add_argument("--cpus", type=int, default=1)
    parser.add_argument("--host-clock", action="store_true", help="do not count instructions")
    parser.add_argument("--timeout", type=float, default=300, metavar="SECONDS")
    arguments = parser.parse_args()
    board = qemu.BOARDS[arguments.board]
    board = dataclasses.replace(board, cpu=arguments.cpu or board.cpu, cpus=arguments.cpus,
                                icount=None if arguments.host_clock else board.icount)
    with tempfile.TemporaryDirectory(prefix="hotwait-share-") as empty:
        os.chmod(empty, 0o777)
        guest = Guest(board, (arguments.share or Path(empty)).resolve())
        try:
            for path in guest.shared.iterdir():
                guest.put(path)
            done = guest.run(arguments.command, unprivileged=arguments.user,
                             timeout=arguments.timeout)
        finally:
            guest.close()
    sys.stdout.buffer.write(done.stdout)
    sys.stdout.flush()
    sys.stderr.buffer.write(done.stderr)
    return done.returncode


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (GuestDied, images.Unavailable, RuntimeError) as error:
        sys.exit(f"machine.py: {error}")
