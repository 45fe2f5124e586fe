"""No command destroys its own input, another run's recording, or a file that it was not given."""

import os
import re
import shutil
import subprocess

from support import PROGRAMS, Case, hotwait_path, program


class Files(Case):
    method = "perf"

    def contents(self):
        return {path: path.read_bytes() for path in self.dir.rglob("*") if path.is_file()}

    def shell(self, line, **options):
        """In the line, $0 is hotwait."""
        return self.run_command("sh", "-c", line, hotwait_path(), **options)

    def assert_refused(self, line):
        with self.subTest(line):
            before = self.contents()
            done = self.shell(line, status=None)
            self.assertIn(done.returncode, (1, 2, 125), done.stderr)
            self.assertRegex(done.stderr, "would be lost|both an input and the output|is a binary")
            self.assertEqual(self.contents(), before)

    def add_names(self, name):
        os.link(self.dir / name, self.dir / f"hard-{name}")
        os.symlink(name, self.dir / f"soft-{name}")
        return name, f"hard-{name}", f"soft-{name}"


class Inputs(Files):
    def test_a_recording_or_an_archive_under_any_name(self):
        self.record("-o", "a.data", "true")
        self.record("-o", "b.data", "true")
        self.hotwait("archive", "-i", "a.data", "-o", "a.tar.zst")
        for source in "a.data", "a.tar.zst":
            writers = [f"export --format svg -i {source} -o", f"archive -i {source} -o",
                       f"import {source} -o", f"diff {source} b.data -o",
                       f"diff b.data {source} --svg"]
            for name in self.add_names(source):
                for writer in writers:
                    self.assert_refused(f'"$0" {writer} {name}')
            for writer in "export --format svg", "archive", "import":
                self.assert_refused(f'"$0" {writer} -i - -o {source} < {source}')
                self.assert_refused(f'"$0" {writer} -i {source} -o - >> {source}')
                self.assert_refused(f'"$0" {writer} -i {source} -o /dev/fd/3 3<> {source}')
            self.assert_refused(f'cat {source} | "$0" export --format svg -i - -o {source}')
            self.assert_refused(f'"$0" report -i {source} >> {source}')

    def test_a_recording_in_a_folder(self):
        (self.dir / "series").mkdir()
        self.record("-o", "series/1.data", "true")
        for writer in "export --format svg", "archive", "import":
            self.assert_refused(f'"$0" {writer} -i series -o series/1.data')

    def test_the_profiled_binary_and_its_sources(self):
        for name in "tree.c", "common.h":
            shutil.copy(PROGRAMS / name, self.dir)
        self.run_command("gcc", "-O2", "-g", "-pthread", f"-I{PROGRAMS}", "tree.c", "-o", "tree")
        self.record("./tree", 50)
        for name in *self.add_names("tree"), "tree.c":
            for writer in "export --format html", "archive", "diff hotwait.data hotwait.data":
                self.assert_refused(f'"$0" {writer} -o {name}')

    def test_a_commands_program_arguments_and_input(self):
        (self.dir / "script").write_text("#!/bin/sh\n")
        (self.dir / "script").chmod(0o755)
        (self.dir / "text").write_text("precious")
        shutil.copy(program("short.c"), self.dir / "binary")
        self.add_names("text")
        for writer in "record", "top --stdio", "stat", "stat --append", "overhead":
            for rest in ("script ./script", "script script", "binary sh -c ./binary",
                         "hard-text cat text", "soft-text dd if=text", "text cat < text",
                         "text sh -c 'wc -c <text'"):
                self.assert_refused(f'PATH=.:$PATH "$0" {writer} -o {rest}')
        self.assert_refused('''"$0" compare -o text true 'cat <text' ''')

    def test_a_command_reads_the_file_that_the_recording_is_to_replace(self):
        (self.dir / "text").write_text("precious")
        (self.dir / "script").write_text("sleep 0.2; cat text")
        self.assertEqual(self.record("-q", "-o", "text", "sh", "script").stdout, "precious")
        self.assertEqual((self.dir / "text.old").read_text(), "precious")
        shutil.copy(self.dir / "text", self.dir / "copy")
        self.record("-o", "text", "sh", "-c", "sleep 0.2; cmp text copy")

    def test_importing_the_previous_recording_keeps_it(self):
        self.record("echo", "first")
        self.record("echo", "second")
        before = self.contents()
        self.hotwait("import", "hotwait.data.old")
        self.assertEqual((self.dir / "hotwait.data.old").read_bytes(),
                         before[self.dir / "hotwait.data.old"])
        self.assertEqual((self.dir / "hotwait.data.old.2").read_bytes(),
                         before[self.dir / "hotwait.data"])


class Neighbours(Files):
    def test_an_unrelated_old_file_stays(self):
        (self.dir / "notes").write_text("new")
        (self.dir / "notes.old").write_text("old")
        self.assertIn("kept as notes.old.2", self.record("-o", "notes", "true").stderr)
        for _ in range(2):
            self.assertIn("kept as notes.old.3", self.record("-o", "notes", "true").stderr)
        self.assertEqual((self.dir / "notes.old").read_text(), "old")
        self.assertEqual((self.dir / "notes.old.2").read_text(), "new")

    def test_only_a_recording_replaces_the_previous_one(self):
        self.record("-o", "x.old", "true")
        kept = (self.dir / "x.old").read_bytes()
        for content in "", "text":
            (self.dir / "x").write_text(content)
            self.record("-o", "x", "true")
            self.assertEqual((self.dir / "x.old").read_bytes(), kept)

    def test_archives_and_copies_are_private(self):
        self.record("true")
        self.shell('umask 0; echo > there; "$0" archive -o there; "$0" archive -o there && '
                   '"$0" archive -o new && "$0" archive -o - > piped && "$0" import -o - '
                   'hotwait.data > copy')
        for name in "there", "new", "piped", "copy":
            self.assertEqual((self.dir / name).stat().st_mode & 0o777, 0o600, name)


class Parallel:
    def start_run(self, label, *options):
        """A run that prints a line, and lasts until its input ends."""
        return self.start(*self.record_words(*options, "sh", "-c", "echo; read line; :", label),
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def assert_saved(self, run, label):
        complaints = run.communicate("")[1]
        self.assertEqual(run.returncode, 0, complaints)
        report = self.json("report", "-i", re.search(r"Saved\s+(\S+)", complaints)[1])
        self.assertIn(label, report["recording"]["command"])
        self.assertNotIn("incomplete-file", [finding["id"] for finding in report["findings"]])

    def test_runs_at_once_each_get_a_file(self):
        runs = {f"run-{number}": self.start_run(f"run-{number}") for number in range(3)}
        for run in runs.values():
            run.stdout.readline()
        for label, run in runs.items():
            self.assert_saved(run, label)

    def test_a_name_that_is_being_recorded_to_is_left_alone(self):
        self.record("-o", "x", "true")
        run = self.start_run("first", "-o", "x.old")
        run.stdout.readline()
        self.assertIn("still recording", self.record("-o", "x.old", "touch", "ran",
                                                     status=125).stderr)
        self.assertFalse((self.dir / "ran").exists())
        self.assertIn("still recording", self.hotwait("import", "x", "-o", "x.old",
                                                      status=1).stderr)
        self.record("-o", "x", "true")
        self.assert_saved(run, "first")

    def test_a_recording_that_the_program_removes_is_put_back(self):
        script = "until rm hotwait.data; do sleep 0.01; done"
        run = self.start(*self.record_words("sh", "-c", script), stderr=subprocess.PIPE)
        self.assert_saved(run, "until rm")


class ParallelBpf(Parallel, Case):
    method = "bpf"


class ParallelPerf(Parallel, Case):
    method = "perf"


class ParallelTimer(Parallel, Case):
    method = "timer"
