"""The manual's commands that need a whole system or a board, as typed."""

import os
import shutil
import subprocess
from pathlib import Path

import qemu
from guest_support import GuestCase

import manual
import support

# The guest's shell is root's already. The busy program stands in for a container.
SETTING = """
sudo() { "$@"; }
ID=0123abcd
scope=/sys/fs/cgroup/system.slice/docker-$ID.scope
mkdir -p $scope /var/lib
echo +pids | tee /sys/fs/cgroup/cgroup.subtree_control >$scope/../cgroup.subtree_control
./busy 1000000 >/dev/null 2>&1 &
trap "kill $!" EXIT
echo $! >$scope/cgroup.procs
set -e
"""

ANSWERS = {
    "What is the whole machine doing?": r"busy +busy",
    "How many page faults, cache misses or instructions?": r"\n  write +[1-9]",
    "In a container": "hot60",
    "All the time": r"busy +busy +\[\.\] hot60",
}


class System(GuestCase):
    board = qemu.AMD64

    def test_each(self):
        shutil.copy(self.program("tree.c"), self.dir / "busy")
        shutil.copy(self.program(support.ROOT / "examples/cache.c"), self.dir / "program")
        scripts = manual.scripts(manual.ROOT_OF_A_SYSTEM)
        self.assertEqual([title for title, _ in scripts], list(ANSWERS))
        for title, script in scripts:
            with self.subTest(title):
                done = self.shell(SETTING + script)
                self.assertRegex(done.stderr + done.stdout, ANSWERS[title])


class Board(GuestCase):
    board = qemu.ARMHF

    def test_record_there_and_read_here(self):
        support.require("arm-linux-gnueabihf-objdump")
        [(_, there)], [(_, here)] = manual.scripts(manual.BOARD), manual.scripts(manual.DESK)
        shutil.copy(self.program("hello.c", "-funwind-tables"), self.dir / "program")
        self.assertIn("in_itself", self.shell("set -e; cp /bin/hotwait .\n" + there).stderr)
        (self.dir / "program").unlink()
        path = f"{Path(support.hotwait_path()).parent}:{os.environ['PATH']}"
        done = subprocess.run(["sh", "-ec", here], cwd=self.dir, env={**os.environ, "PATH": path},
                              stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertRegex(done.stdout, "(?s)in_itself.*INSTRUCTIONS")
