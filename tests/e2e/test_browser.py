"""The terminal browser and top, driven by keys in a tmux of our own."""

import os
import re
import shlex
import signal
import time

import support

# Runs a command between two readings of the terminal's modes.
SCRIPT = """ulimit -c 0; stty -g >before; echo shell-text
sh -c 'echo $$ >pid; exec "$@"' sh {command}
status=$?; stty -g >after; echo "status $status"; read -r _"""


class Terminal(support.Case):
    method = "auto"
    recordings = {}

    def setUp(self):
        support.require("tmux")
        super().setUp()

    def tmux(self, *words, status=0):
        environment = {**os.environ, "LC_ALL": "C.UTF-8", "SHELL": "/bin/sh"}
        return self.run_command("tmux", "-S", self.dir / "socket", "-f", "/dev/null", *words,
                                env=environment, status=status).stdout

    def launch(self, *words, environment=()):
        command = shlex.join(["env", *environment, support.hotwait_path(), *map(str, words)])
        self.tmux("new-session", "-d", "-x", 100, "-y", 40, SCRIPT.format(command=command))
        self.addCleanup(self.tmux, "kill-server", status=None)

    def browse(self, source, rounds, **options):
        if source not in self.recordings:
            self.record("-q", "-F", 4000, support.program(source), rounds)
            self.recordings[source] = (self.dir / "hotwait.data").read_bytes()
        (self.dir / "hotwait.data").write_bytes(self.recordings[source])
        self.launch("report", **options)
        self.expect(r"\[1 Functions\]")

    def expect(self, pattern, *keys, absent=None):
        """Types the keys, and waits until the screen shows the pattern."""
        if keys:
            self.tmux("send-keys", *keys)
        deadline = time.monotonic() + 60
        while True:
            screen = self.tmux("capture-pane", "-p")
            if re.search(pattern, screen, re.S) and not (absent and re.search(absent, screen)):
                return screen
            self.assertLess(time.monotonic(), deadline, f"no {pattern} in:\n{screen}")
            time.sleep(0.02)

    def expect_restored(self, status, *keys):
        screen = self.expect(f"shell-text.*status {status}\n", *keys)
        self.assertEqual((self.dir / "after").read_text(), (self.dir / "before").read_text())
        self.assertEqual(self.tmux("display", "-p", "#{alternate_on}#{cursor_flag}#{wrap_flag}"),
                         "011\n")
        return screen


class Browser(Terminal):
    def test_functions_and_trees(self):
        self.browse("tree.c", 200)
        self.expect(r"Self +Time +Total +Function\n[^\n]*hot60")
        self.expect(r"\[3 Bottom-up\].*- hot60.*level20.*level19.*zoom to hot60", "Enter",
                    absent="hot30")
        self.expect(r"\[2 Top-down\].*main.*level20.*hot60.*hot30", "Escape", "2")
        self.expect(r"\+ _start", "Left", absent="level20")
        self.expect(r"level20.*hot10", "/hot10", "Enter")
        self.expect("Not found here: absent", "/absent", "Enter")
        self.expect("change view", "?")
        self.expect_restored(0, "q", "q")

    def test_flame_graph_zooms_and_resizes(self):
        self.browse("tree.c", 200)
        self.expect(r"▏level20[^\n]*\n▏hot60 +▏hot30", "4")
        self.expect(r"▏level20[^\n]*\n▏hot30", "/hot30", "Enter", "Enter", absent="hot60")
        self.expect(r"▏hot60 +▏hot30", "Escape")
        self.expect(r"▏hot60 {40,}▏hot30", "/level20", "Enter", "Enter")
        self.tmux("resize-window", "-x", 40, "-y", 12)
        self.expect(r"▏hot60 {10,28}▏hot30")
        self.tmux("resize-window", "-x", 3, "-y", 2)
        self.tmux("send-keys", "1", "2", "3", "4", "5", "6", "8", "9", "7")
        self.tmux("resize-window", "-x", 100, "-y", 40)
        self.expect(r"\[7 Summary\].*thread time")

    def test_annotation(self):
        support.require("objdump")
        self.browse("tree.c", 200)
        self.expect(r"Share +Time +hot60.*common\.h.*%[^\n]* \d+  ", "a")
        self.expect(r"common\.h:\d+ .*%[^\n]* [0-9a-f]+  [a-z]+", "a")
        self.expect(r"\[1 Functions\]", "Escape")

    def test_waits_locks_and_threads(self):
        self.browse("mutex.c", 150)
        self.expect(r"view wait", "v")
        self.expect(r"\[5 Locks\].*- \w+ lock .*waited for in", "5")
        self.expect(r"view cpu.*\[6 Threads\].*blocked", "v", "v", "6")
        self.expect(r"thread \d+.*long_holder", "Enter", absent="waiter")
        self.expect("view cpu", "Escape", absent=r"thread \d+")

    def test_resources_lead_to_their_waiters(self):
        self.browse("mutex.c", 150)
        self.expect(r"\[8 Resources\].*  lock +mutex, [\d,]+ waits?, longest", "8")
        self.expect(r"view wait.*, on lock.*\[2 Top-down\].*pthread_mutex_lock", "/lock", "Enter",
                    "Enter")
        self.expect(r"\[9 Calls\]", "Escape", "Escape", "9", absent=", on lock")
        self.expect("native frames", "F")

    def test_needs_no_terminfo_or_locale(self):
        self.browse("tree.c", 200, environment=("TERM=unheard-of", "LC_ALL=C", "NO_COLOR=1"))
        self.expect(r"\|hot60 +\|hot30", "4")
        self.assertNotRegex(self.tmux("capture-pane", "-p", "-e"), r"\[[34][0-8]")
        self.expect_restored(0, "C-c")

    def check_restored_after(self, number):
        self.browse("tree.c", 200)
        os.kill(int((self.dir / "pid").read_text()), number)
        self.expect_restored(128 + number)

    def test_termination_restores_the_terminal(self):
        self.check_restored_after(signal.SIGTERM)

    def test_a_crash_restores_the_terminal(self):
        self.check_restored_after(signal.SIGABRT)


class Top(Terminal):
    def test_follows_a_program_and_ends_it(self):
        self.launch("top", "-d", 0.2, "sh", "-c",
                    f"echo from-the-program $$; exec {support.program('tree.c')} 100000")
        first = re.search(r"[\d,]+ samples", self.expect(r"live.*hot60.*hot30"))[0]
        self.expect("live", absent=f" {first}")
        self.expect("paused", "p")
        pid = re.search(r"from-the-program (\d+)", self.expect_restored(0, "q"))[1]
        self.assertRaises(ProcessLookupError, os.kill, int(pid), 0)
        self.assertFalse((self.dir / "hotwait.data").exists())

    def test_stays_when_the_program_ends(self):
        self.launch("top", support.program("tree.c"), 100)
        self.expect("ended.*hot60")
        self.expect_restored(0, "q")

    def test_passes_signals_on_and_ends_with_the_programs_status(self):
        self.launch("top", "sh", "-c", "trap 'exit 7' USR1; touch up; while :; do sleep 0.01; done")
        support.wait_until((self.dir / "up").exists, "the program")
        os.kill(int((self.dir / "pid").read_text()), signal.SIGUSR1)
        self.expect("ended")
        self.expect_restored(7, "q")

    def test_a_missing_program_is_an_error(self):
        self.launch("top", "./missing")
        self.assertIn("./missing", self.expect_restored(1))

    def test_prints_tables_without_a_terminal(self):
        text = self.hotwait("top", "-d", 0.1, "-o", "kept", support.program("tree.c"), 200).stdout
        self.assertNotIn("incomplete-file", self.finding_ids("-i", "kept"))
        self.assertRegex(text, r"% .*\[\.\] hot60\n")
