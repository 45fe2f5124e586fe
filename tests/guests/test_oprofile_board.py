"""An OProfile user's session on an ARM board, and an archive from there."""

import json
import re
import shutil

import qemu
from guest_support import GuestCase
from support import require

SESSION = """
opcontrol --reset; opcontrol --init; opcontrol --no-vmlinux
opcontrol -e CPU_CYCLES:100000:0:1:1; opcontrol --start-daemon; opcontrol --start
./hello
opcontrol --dump; opcontrol --stop; opcontrol --shutdown; opcontrol --deinit
opreport; opreport --callgraph
"""


class Board(GuestCase):
    board = qemu.ARMHF

    def test_a_session_as_typed(self):
        shutil.copy(self.program("hello.c", "-funwind-tables"), self.dir)
        self.hotwait("oprofile", "--link", "/tmp/oprofile")
        output = self.shell(f"set -e; export PATH=/tmp/oprofile:$PATH\n{SESSION}").stdout
        measured = [float(share) for share in output.splitlines()[0].split()]
        images = {name: int(count)
                  for count, name in re.findall(r"(?m)^ *(\d+) +[\d.]+ (\S+)$", output)}
        self.assertIn("Counted CPU_CYCLES", output)
        # A recorder that unwinds its own samples at this period takes over 99% of the board.
        self.assertLess(images["hotwait"], 0.9 * sum(images.values()))

        # The daemon and the shell use the library and the kernel too, so count hello's alone.
        own = self.shell("/tmp/oprofile/opreport ./hello").stdout
        shares = {name: float(share) / 100
                  for share, name in re.findall(r"(?m)^ *\d+ +([\d.]+) (\S+)$", own)}
        for name, share in zip(("hello", "libc.so.6", "no-vmlinux"), measured):
            self.assertGreater(images[name], 0)
            self.assertAlmostEqual(shares[name], share, delta=0.05, msg=own)
        self.assertRegex(output, r"(?m)^  \d+.* main\n\d+.* in_itself\n.* in_itself \[self\]$")

    def test_an_archive_annotates_on_the_host(self):
        require("arm-linux-gnueabihf-objdump")
        shutil.copy(self.program("tree.c", "-funwind-tables"), self.dir)
        self.record("./tree", "15")
        self.hotwait("archive", "-o", "board.tar.zst")
        (self.dir / "tree").unlink()
        answer = json.loads(self.host_hotwait("annotate", "--json", "-i", "board.tar.zst"))
        self.assertEqual((answer["symbol"], answer["problems"]), ("hot60", []))
        self.assertIn("6364136223846793005u", answer["lines"][0]["text"])
        self.assertIn("umull", " ".join(each["text"] for each in answer["instructions"]))
