"""Root among files that another user controls: docs/security.md."""

import os
import platform
import shutil
import unittest

import support
from exports import page_block
from support import BUILD, NOBODY, PROGRAMS, ROOT, Case, program

# Of the hot line, which annotate and the page both quote.
SOURCE_TEXT = "6364136223846793005"


def give_away(path):
    os.lchown(path, NOBODY, NOBODY)
    return path


@unittest.skipUnless(support.IS_ROOT, "only root can give files away")
class RootCase(Case):
    method = "auto"

    def link(self, name, target):
        (self.dir / name).symlink_to(target)
        return give_away(self.dir / name)

    def fifo(self, name):
        os.mkfifo(self.dir / name)
        return give_away(self.dir / name)


class Sources(RootCase):
    def setUp(self):
        super().setUp()
        support.require("objdump", "zstd", "tar")
        self.sources = self.dir / "sources"
        self.sources.mkdir(0o755)
        for name in ("tree.c", "common.h"):
            shutil.copy(PROGRAMS / name, self.sources)
        self.header = self.sources / "common.h"
        self.header.chmod(0o600)
        self.run_command("gcc", "-O2", "-g", "-o", "tree", self.sources / "tree.c")
        self.tree = self.dir / "tree"
        self.tree.chmod(0o755)

    def assert_shown(self, shown, *words):
        listing = self.hotwait("annotate", "hot60", *words).stdout
        self.assertEqual(SOURCE_TEXT in listing, shown, listing)
        self.assertEqual("common.h is private" in listing, not shown)
        warnings = self.hotwait("archive", "-o", "all.tar.zst", *words).stderr
        self.assertEqual("common.h is private" in warnings, not shown)
        self.assertEqual("common.h" in self.run_command("tar", "-tf", "all.tar.zst").stdout, shown)
        if "--source-dir" not in words:
            page = self.hotwait("export", "--format", "html", *words).stdout
            self.assertEqual(SOURCE_TEXT.encode() in page_block(page, "description"), shown)

    def test_a_program_gets_only_what_its_owner_could_read(self):
        give_away(self.tree)
        self.record("./tree", "60")
        self.assert_shown(False)
        self.assert_shown(True, "--source-dir", "sources")
        os.chown(self.tree, 0, 0)  # what counts is whose it was when it ran
        self.assert_shown(False)
        self.header.chmod(0o644)
        self.sources.chmod(0o755)
        self.assert_shown(True)
        self.sources.chmod(0o700)
        self.assert_shown(False)
        give_away(self.sources)
        give_away(self.header).chmod(0o600)
        self.assert_shown(True)

    def test_roots_program_gets_nothing_through_another_users_link(self):
        self.record("./tree", "60")
        self.assert_shown(True)
        self.header.rename(self.dir / "private")
        self.link(self.header, self.dir / "private")
        self.assert_shown(False)
        self.assert_shown(False, "--source-dir", "sources")
        os.lchown(self.header, 0, 0)
        self.assert_shown(True)

    def test_a_recording_from_elsewhere_cannot_vouch_for_itself(self):
        self.record("./tree", "60")
        self.hotwait("archive", "--no-sources", "-o", "bare.tar.zst")
        self.assert_shown(False, "-i", "bare.tar.zst")
        for name in "-", "/dev/stdin":
            script = f'cat hotwait.data | "$0" annotate hot60 -i {name}'
            piped = self.run_command("sh", "-c", script, support.hotwait_path())
            self.assertIn("common.h is private", piped.stdout)
        give_away(self.dir / "hotwait.data")
        self.assert_shown(False, "-f")

    def test_a_copy_is_not_believed(self):
        self.record("./tree", "60")
        self.record("-o", "overwritten", "true")
        give_away(shutil.copy(self.dir / "hotwait.data", self.dir / "strangers"))
        for words in (["cp", "strangers", "copy"], ["cp", "strangers", "overwritten"],
                      ["cp", "--preserve=timestamps", "hotwait.data", "twin"],
                      [support.hotwait_path(), "import", "-f", "strangers", "-o", "imported"]):
            self.run_command(*words)
            self.assert_shown(False, "-i", words[-1])
            listing = self.hotwait("annotate", "hot60", "--json", "-i", words[-1]).stdout
            self.assertNotIn(SOURCE_TEXT, listing)
        self.assert_shown(True, "-i", "copy", "--source-dir", "sources")
        (self.dir / "folder").mkdir()
        shutil.copy(self.dir / "strangers", self.dir / "folder" / "part.data")
        self.assert_shown(False, "-i", "folder")
        (self.dir / "hotwait.data").rename(self.dir / "folder" / "part.data")
        self.assert_shown(True, "-i", "folder")
        self.hotwait("import", "folder", "-o", "joined")
        self.assert_shown(True, "-i", "joined")

    def test_perf_data_is_believed_only_of_a_binary_that_others_cannot_run(self):
        support.require("perf", "unshare")
        done = self.run_command("unshare", "-m", "perf", "record", "--no-bpf-event", "-N",
                                "-o", "perf.data", "-e", "cpu-clock:u", "./tree", "60", status=None,
                                errors="replace")
        if done.returncode:
            self.skipTest(f"perf cannot record here: {done.stderr}")
        self.assert_shown(False)
        self.tree.chmod(0o700)
        self.assert_shown(True)

    def test_fifos_in_the_place_of_sources_binaries_and_debug_files(self):
        self.run_command("objcopy", "--only-keep-debug", "tree", "tree.debug")
        self.run_command("objcopy", "-g", "--add-gnu-debuglink=tree.debug", "tree")
        self.record("./tree", "60")
        for path in self.header, self.dir / "tree.debug":
            path.unlink()
            self.fifo(path)
        self.record("-o", "again.data", "./tree", "10")
        answer = self.json("annotate", "hot60")
        self.assertTrue(answer["instructions"])
        self.assertIn("common.h was not found", answer["problems"][0])
        self.tree.unlink()
        self.fifo(self.tree)
        self.assertIn("tree was not found", self.hotwait("archive", "-o", "all.tar.zst").stderr)
        page = self.hotwait("export", "--format", "html").stdout
        self.assertNotIn(SOURCE_TEXT.encode(), page_block(page, "description"))


class GeneratedCode(RootCase):
    def test_a_jitdump_speaks_for_the_user_of_its_process(self):
        if platform.machine() != "x86_64":
            self.skipTest("the test's generated code is for x86-64")
        support.require("setpriv")
        shutil.copy(BUILD / "lib" / "opagent" / "libopagent.so.1", self.dir)
        jit = program("agent_jit.c", f"-I{ROOT}/include", f"-L{BUILD}/lib/opagent", "-lopagent")
        script = self.dir / "script.toy"
        script.write_text("confidential\n" * 30)
        script.chmod(0o600)
        for user in 0, NOBODY:
            self.record("--", "setpriv", f"--reuid={user}", "env", f"JITDUMPDIR={self.dir}",
                        f"LD_LIBRARY_PATH={self.dir}", jit)
            listing = self.hotwait("annotate", "-s", "second").stdout
            self.assertEqual("confidential" in listing, user == 0, listing)


class Names(RootCase):
    """What another user left under a name that we were told to read or write."""

    WRITERS = (["export", "--format", "folded", "-o"], ["archive", "-o"], ["stat", "-o"],
               ["stat", "--append", "-o"])

    def setUp(self):
        super().setUp()
        self.record("true")

    def write(self, words, name, status):
        return self.hotwait(*words, name, *["true"] * (words[0] == "stat"), status=status).stderr

    def test_outputs_follow_no_link_and_wait_for_no_fifo(self):
        precious = self.dir / "precious"
        precious.write_text("kept")
        self.link("link", precious)
        self.link("dangling", self.dir / "created")
        (self.dir / "ours").symlink_to("link")
        self.fifo("fifo")
        for words in self.WRITERS:
            for name in "link", "dangling", "ours", "fifo":
                self.assertIn("of another user", self.write(words, name, None))
        self.link("hotwait.data.html", precious)
        self.assertIn("of another user", self.hotwait("report", "--open", status=1).stderr)
        self.assertEqual(precious.read_text(), "kept")
        self.assertFalse((self.dir / "created").exists())

    def test_whoever_ran_sudo_is_trusted(self):
        (self.dir / "target").touch()
        self.link("link", "target")
        self.hotwait("export", "--format", "svg", "-o", "link",
                     env={**os.environ, "SUDO_UID": str(NOBODY)})
        self.assertIn("<svg", (self.dir / "target").read_text())

    def test_another_users_file_does_not_pass_its_mode_on(self):
        archive = self.dir / "all.tar.zst"
        archive.touch()
        give_away(archive).chmod(0o666)
        self.hotwait("archive", "-o", archive)
        self.assertEqual((archive.stat().st_uid, archive.stat().st_mode & 0o777), (0, 0o600))

    def test_a_recording_sets_a_fifo_aside_and_replaces_a_link(self):
        precious = self.dir / "precious"
        precious.write_text("kept")
        self.link("new.data.old", precious)
        self.fifo("new.data")
        self.record("-o", "new.data", "true")
        self.assertTrue((self.dir / "new.data").is_file())
        self.assertTrue((self.dir / "new.data.old").is_fifo())
        self.assertEqual(precious.read_text(), "kept")

    def test_folders_are_not_entered_through_a_link(self):
        (self.dir / "ours").mkdir(0o700)
        self.link("link", "ours")
        self.record(program("tree.c"), "20")
        for words in (["annotate", "--source-dir", PROGRAMS, "--output-dir", "link/"],
                      ["daemon", "reset", "--dir", "link"]):
            self.assertIn("of another user", self.hotwait(*words, status=1).stderr)
        self.assertEqual(os.listdir(self.dir / "ours"), [])

    def test_a_fifo_or_a_folder_is_read_only_on_request(self):
        self.fifo("fifo")
        (self.dir / "folder").mkdir()
        give_away(self.dir / "folder")
        for name in "fifo", "folder":
            self.assertIn("another user", self.hotwait("report", "-i", name, status=1).stderr)

    def test_opcontrol_reads_no_settings_in_another_users_folder(self):
        (self.dir / "session").mkdir()
        give_away(self.dir / "session")
        self.fifo("session/.opcontrol")
        (self.dir / "opcontrol").symlink_to(support.hotwait_path())
        done = self.run_command("./opcontrol", "--session-dir=session", "--status", status=1)
        self.assertIn("another user", done.stderr)
