"""The guest runner itself: what the other guest tests take for granted."""

import qemu
from guest_support import GuestCase


class Runner(GuestCase):
    board = qemu.ARM64

    def test_outputs_and_status_come_back_apart_and_unchanged(self):
        done = self.shell(r"printf 'a\r\n\0\377@@reply 1 2 3\n'; printf b >&2; exit 7", status=7,
                          text=False)
        self.assertEqual((done.stdout, done.stderr), (b"a\r\n\0\377@@reply 1 2 3\n", b"b"))

    def test_the_folder_is_shared_both_ways(self):
        (self.dir / "in").write_text("shared")
        self.shell("cp in out")
        self.assertEqual((self.dir / "out").read_text(), "shared")

    def test_an_ordinary_user_runs_hotwait_and_a_cross_built_program(self):
        self.unprivileged = True
        self.assertEqual(self.run_command("id", "-u").stdout, "65534\n")
        self.assertEqual(self.hotwait("--version").stdout, self.host_hotwait("--version"))
        self.run_command(self.program("tree.c"), 1)
