"""What is made for sharing holds no argument and no process title: docs/security.md."""

import gzip
import json
import os
import re
import shutil
import subprocess

import support
from exports import page_block
from support import ROOT, Case, program, wait_until

SECRET = "S3CRET"
TITLE = f"{SECRET} serving"


class SharingCase(Case):
    def formats(self):
        """From the help, so that a new format is tested without being listed here."""
        return re.search(r"--format[ =](\w+(\|\w+)+)",
                         self.hotwait("export", "--help").stdout)[1].split("|")

    def exported(self, form, *words):
        """The text of an export, unpacked."""
        data = self.hotwait("export", "--format", form, *words, text=False).stdout
        if form == "html":
            page = data.decode()
            data += b"".join(page_block(page, name)
                             for name in re.findall('id="(description[^"]*)"', page))
        return (gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data).decode("latin-1")

    def page(self, *words):
        page = self.hotwait("export", "--format", "html", *words).stdout
        return json.loads(page_block(page, "description"))

    def commands(self, *words):
        """The page's first thread stands for none."""
        return {thread["command"] for thread in self.page(*words)["threads"][1:]}

    def thread_names(self, *words):
        return {stack[0] for stack in self.folded(*words)}

    def assert_withheld(self, *words, secret=SECRET):
        for form in self.formats():
            self.assertFalse(secret in self.exported(form, *words), f"{form} holds the secret")
        self.assertTrue(secret in self.exported("html", "--with-arguments", *words))


class MethodChecks:
    def test_only_the_program_and_its_files_are_named(self):
        (self.dir / "a folder").mkdir()
        (self.dir / "a folder" / "it's.txt").touch()
        (self.dir / f"{SECRET}.d").mkdir()
        self.record("-q", "sh", "-c", ":", "a folder/it's.txt", f"--password={SECRET}", SECRET,
                    f"{SECRET}.d", f"https://me:{SECRET}@example.invalid/", f"{SECRET}\nline")
        self.assertEqual(self.page()["command"], "sh 'it'\\''s.txt'")
        self.assertIn("--repeat auto", str(self.page()["findings"]))
        for form in set(self.formats()) - {"gmon"}:  # which needs samples
            self.assertFalse(SECRET in self.exported(form), f"{form} holds the secret")
        self.assertIn(f"--password={SECRET}", self.page("--with-arguments")["command"])

    def test_a_childs_files_are_those_of_its_own_folder(self):
        (self.dir / "inner").mkdir()
        (self.dir / "inner" / "input.txt").touch()
        (self.dir / SECRET).touch()
        shutil.copy(program("tree.c"), self.dir / "a-name-of-more-than-15-bytes")
        script = f"cd inner; ../a-name-of-more-than-15-bytes 300 input.txt {SECRET}; :"
        self.record("-q", "sh", "-c", script)
        self.assertIn("a-name-of-more-than-15-bytes input.txt", self.commands())
        self.assertIn("a-name-of-more-than-15-bytes input.txt", self.exported("firefox"))
        self.assert_withheld()

    def test_titles_give_way_to_the_programs_name(self):
        for mode in "main", "worker":
            with self.subTest(mode):
                self.record("-q", "sh", "-c", '"$@"; :', "sh", program("titled.c"), mode, TITLE,
                            env={**os.environ, "PHASE_STOPS": str(5 * (self.method == "timer"))})
                self.assert_withheld()
                self.assertEqual(self.thread_names() - {"sh", "hotwait", "[unseen tasks]"},
                                 {"titled", "pool-1"})
                self.assertIn(TITLE, self.thread_names("--with-arguments"))
                self.assertEqual(self.thread_names("--comm", TITLE), {"titled"})

    def test_a_finding_about_a_process_that_outlived_the_command(self):
        read_fd, write_fd = os.pipe()
        script = 'exec 3<&0; { "$0" main "$1" <&3 2>&- & } | { read -r line; sleep 0.5; }'
        with open(read_fd) as stdin, open(write_fd, "w"):  # closing it ends the program
            self.record("-q", "sh", "-c", script, program("titled.c"), TITLE, stdin=stdin)
        self.assertIn("unwatched-processes", str(self.page()["findings"]))
        self.assert_withheld()

    def test_a_title_that_was_set_before_we_attached(self):
        for mode in "main", "worker":
            with self.subTest(mode):
                server = self.start(program("titled.c"), mode, TITLE, stdin=subprocess.PIPE,
                                    stdout=subprocess.PIPE)
                server.stdout.readline()
                self.record("-q", "-p", server.pid, "sh", "-c", "sleep 0.3", SECRET)
                server.stdin.close()
                self.assert_withheld()
                self.assertEqual(self.commands(), {"titled"})
                self.assertEqual(self.page()["command"], f"pid {server.pid}")


class Bpf(MethodChecks, SharingCase):
    method = "bpf"


class Perf(MethodChecks, SharingCase):
    method = "perf"


class Timer(MethodChecks, SharingCase):
    method = "timer"
    unprivileged = True


class OtherWays(SharingCase):
    method = "auto"

    def test_the_page_that_report_opens(self):
        self.record("-q", "true", SECRET)
        for words in [], ["--with-arguments"]:
            self.hotwait("report", "--open", *words, env={**os.environ, "BROWSER": "true"})
            page = page_block((self.dir / "hotwait.data.html").read_text(), "description")
            self.assertEqual(SECRET.encode() in page, bool(words))

    def test_the_flame_graph_of_a_comparison(self):
        (self.dir / "input").touch()
        for words, old, new, title in (
                ([], f"true input {SECRET}", f"/bin/true {SECRET} | cat", "true input → true<"),
                ([], f"KEY='a {SECRET}' true", f"'true' {SECRET}", "sh → sh<"),
                (["--with-arguments"], "true", f"true {SECRET}", f"true → true {SECRET}<")):
            self.hotwait("compare", "-r", 3, "--svg", "d.svg", *words, old, new)
            graph = (self.dir / "d.svg").read_text()
            self.assertIn(title, graph)
            self.assertEqual(SECRET in graph, bool(words))

    def test_a_daemons_folder(self):
        server = self.start(program("titled.c"), "main", TITLE, stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE)
        server.stdout.readline()
        self.hotwait("daemon", "start", "--dir", "store", "-p", server.pid, "--interval", 0.1)
        self.addCleanup(self.hotwait, "daemon", "shutdown", "--dir", "store", status=None)
        self.hotwait("daemon", "reset", "--dir", "store")  # the first file saw how it began
        wait_until(lambda: len(os.listdir(self.dir / "store" / "current")) > 4, "recordings")
        self.hotwait("daemon", "stop", "--dir", "store")
        server.stdin.close()
        self.assert_withheld("--dir", "store")
        self.assertEqual(self.commands("--dir", "store"), {"titled"})

    def test_a_recording_of_format_1_gives_the_program_alone(self):
        shutil.copy(ROOT / "tests" / "recordings" / "format-1.data", self.dir / "hotwait.data")
        whole = self.page("--with-arguments")["command"].split()
        self.assertGreater(len(whole), 1)
        self.assertEqual(self.page()["command"], os.path.basename(whole[0]))
        self.assertEqual(self.commands(), {os.path.basename(whole[0])})

    def test_perf_data_gives_the_program_alone(self):
        support.require("perf", "unshare")
        done = self.run_command("unshare", "-m" if support.IS_ROOT else "-Ucm", "perf", "record",
                                "--no-bpf-event", "-N", "-o", "perf.data", "-e", "cpu-clock:u",
                                program("titled.c"), "worker", TITLE, status=None)
        if done.returncode:
            self.skipTest(f"perf cannot record here: {done.stderr}")
        self.assert_withheld()
        self.assertEqual(self.page()["command"], "titled")
        self.assertEqual(self.thread_names() - {"perf-exec"}, {"titled", "pool-1"})
