"""A program under hotwait gets its signals, its terminal and its descriptors as it does alone."""

import fcntl
import os
import re
import resource
import select
import signal
import subprocess
import sys
import termios
from pathlib import Path

from support import Case, hotwait_path, program, require, wait_until

# The first two cannot be caught, and the rest are hotwait's own.
NOT_PASSED_ON = {signal.SIGKILL, signal.SIGSTOP, signal.SIGCHLD, signal.SIGSEGV, signal.SIGBUS}
ORDINARY = sorted({*range(1, 32), signal.SIGRTMIN, signal.SIGRTMAX} - NOT_PASSED_ON)
# hotwait passes signals on in order, so what it does with an earlier one shows before this.
MARKER = signal.SIGRTMAX - 1


def state_of(pid):
    """The kernel's letter, or None once it has been reaped."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return None


class Output:
    """What comes from a descriptor, to be waited for piece by piece."""

    def __init__(self, fd):
        self.fd, self.text = fd, ""

    def until(self, pattern):
        """Takes all up to the end of the pattern's first match, and returns that match."""
        while not (match := re.search(pattern, self.text)):
            ready = select.select([self.fd], [], [], 60)[0]
            if not (more := ready and os.read(self.fd, 4096)):
                raise AssertionError(f"no {pattern!r} in {self.text!r}")
            self.text += more.decode(errors="replace")
        self.text = self.text[match.end():]
        return match


class Relaying:
    """For each command that runs a program once. `words()` gives its command line."""

    def start_logger(self, *prefix):
        """Starts signal_log.c in a new process group, and returns hotwait and the target's pid."""
        process = self.start(*self.words(*prefix, program("signal_log.c")), process_group=0,
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                             stderr=subprocess.DEVNULL)
        self.output = Output(process.stdout.fileno())
        return process, int(self.output.until(r"(?m)^(\d+)\n")[1])

    def next_signal(self):
        return int(self.output.until(r"signal (\d+) \d+\n")[1])

    def assert_no_more_signals(self, process):
        process.send_signal(MARKER)
        self.assertEqual(self.next_signal(), MARKER)

    def test_every_signal_arrives_once_whether_sent_to_hotwait_or_to_the_group(self):
        process, _ = self.start_logger()
        for send in os.kill, os.killpg:
            for number in ORDINARY:
                send(process.pid, number)
                self.assertEqual(self.next_signal(), number)
            self.assert_no_more_signals(process)
        process.stdin.close()
        self.assertEqual(process.wait(60), 5)

    def test_real_time_signals_keep_their_number_and_their_value(self):
        process, _ = self.start_logger()
        for send in [os.kill, os.killpg] * 10:
            send(process.pid, signal.SIGRTMIN)
        self.assertEqual([self.next_signal() for _ in range(20)], [signal.SIGRTMIN] * 20)
        self.assert_no_more_signals(process)
        queue = f"import ctypes; ctypes.CDLL(None).sigqueue({process.pid}, {MARKER}, 42)"
        self.run_command(sys.executable, "-c", queue)
        self.assertEqual(self.output.until(r"signal \d+ (\d+)\n")[1], "42")

    def test_a_target_that_made_a_group_of_its_own_still_gets_the_jobs_signals(self):
        leave = "import os, sys; os.setpgrp(); os.execv(sys.argv[1], sys.argv[1:])"
        process, _ = self.start_logger(sys.executable, "-c", leave)
        os.killpg(process.pid, signal.SIGINT)
        self.assertEqual(self.next_signal(), signal.SIGINT)
        self.assert_no_more_signals(process)

    def test_hotwait_dies_of_the_targets_signal_and_dumps_no_core(self):
        def allow_cores():
            resource.setrlimit(resource.RLIMIT_CORE,
                               [resource.getrlimit(resource.RLIMIT_CORE)[1]] * 2)
        for number in signal.SIGINT, signal.SIGSEGV, signal.SIGKILL:
            script = f"ulimit -c 0; kill -{number:d} $$"
            process = self.start(*self.words("sh", "-c", script), preexec_fn=allow_cores,
                                 stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            ending = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            self.assertEqual((ending.si_code, ending.si_status), (os.CLD_KILLED, number))
        self.run_command(*self.words("sh", "-c", "exit 130"), status=130)

    def test_a_signal_to_the_targets_parent_reaches_hotwaits(self):
        caller = ("import signal, subprocess, sys; signal.pthread_sigmask(signal.SIG_BLOCK, [10]);"
                  "child = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE);"
                  "got = signal.sigtimedwait([10], 60); child.communicate(); exit(not got)")
        for rest in "read line", ":":
            self.run_command(sys.executable, "-c", caller,
                             *self.words("sh", "-c", f"kill -10 $PPID; {rest}"))

    def test_closed_descriptors_stay_closed(self):
        for closing in "<&-", "2>&-", "<&- 2>&-":
            self.run_command("sh", "-c", f'exec "$@" {closing}', "sh",
                             *self.words(program("descriptors.c"), "log"))
        self.assertEqual((self.dir / "log").read_text().split(), ["[12]", "[01]", "[1]"])


class Timed:
    def test_a_duration_leaves_nothing_running(self):
        script = "(sleep 99 &); (sleep 99 & wait) & setsid sleep 99 & echo started; wait"
        for prefix in [], ["setsid"]:
            process = self.start(*self.words("--duration", 0.4, *prefix, "sh", "-c", script),
                                 stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            self.assertEqual(process.wait(60), 0)
            # Each of them would hold the pipe open.
            hangup = select.poll()
            hangup.register(process.stdout, select.POLLHUP)
            self.assertTrue(hangup.poll(0))
            if "started" not in process.stdout.read():
                self.skipTest("the machine was too busy to start the descendants in time")


class Recording(Relaying, Timed):
    def words(self, *command):
        return self.record_words(*command)

    def test_nothing_of_ours_lands_on_a_closed_descriptor(self):
        self.run_command("sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh",
                         *self.words("--repeat", 2, program("descriptors.c"), "log"))
        self.assertEqual((self.dir / "log").read_text().split(), ["[]", "[]"])
        self.assertNotIn("incomplete-file", self.finding_ids())

    def test_an_interrupt_during_the_start_keeps_the_previous_recording(self):
        def leave_one_pending():
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
            os.system(f"kill -TERM {os.getpid()}")
        (self.dir / "hotwait.data").write_text("precious")
        self.record("touch", "ran", preexec_fn=leave_one_pending, status=-signal.SIGTERM)
        self.assertEqual(os.listdir(self.dir), ["hotwait.data"])

    def start_shell(self):
        """An interactive bash on a terminal of its own."""
        require("bash")
        self.terminal, inner = os.openpty()
        self.start("bash", "--norc", "--noediting", "-i", stdin=inner, stdout=inner, stderr=inner,
                   env={**os.environ, "PS1": "outer> ", "TERM": "dumb", "HISTFILE": "",
                        "PYTHON_BASIC_REPL": "1", "HOME": str(self.dir)},
                   start_new_session=True,
                   preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(inner)
        self.addCleanup(os.close, self.terminal)
        self.output = Output(self.terminal)
        self.output.until("outer> ")
        return " ".join(self.words("-q"))

    def type(self, keys, expected):
        os.write(self.terminal, keys.encode())
        return self.output.until(expected)

    def test_ctrl_c_ends_a_shells_loop(self):
        hotwait = self.start_shell()
        target = "sh -c 'echo up $((1 + 1)); exec sleep 600'"
        (self.dir / "loop").write_text(f"for i in 1 2; do {hotwait} {target}; touch next; done")
        self.type("bash loop\n", "up 2")
        self.type("\x03", "outer> ")
        self.assertFalse((self.dir / "next").exists())

    def test_an_interpreter_keeps_its_terminal_through_ctrl_c_and_ctrl_z(self):
        hotwait = self.start_shell()
        self.type(f"{hotwait} {sys.executable} -q\n", ">>> ")
        for _ in range(3):
            self.type("import time; print(6 * 7); [time.sleep(0.01) for _ in range(9999)]\n", "42")
            self.type("\x03", r"(?s)KeyboardInterrupt.*>>> ")
        self.type("\x1a", r"(?s)Stopped.*outer> ")
        self.type("fg\n", "-q")
        self.type("print(6 * 9); exit(7)\n", r"(?s)54.*outer> ")
        self.type("echo status $?\n", "status 7")
        self.assertNotIn("incomplete-file", self.finding_ids())

    def test_a_shell_may_take_the_terminal_and_suspend_itself(self):
        hotwait = self.start_shell()
        self.type(f"PS1=in$((1 + 1)): {hotwait} bash --norc --noediting -i\n", "in2:")
        self.type("sh -c 'echo up $((1 + 2)); exec sleep 600'\n", "up 3")
        self.type("\x03", "in2:")
        self.type("suspend\n", r"(?s)Stopped.*outer> ")
        self.type("fg\n", "in2:")
        self.type("exit 7\n", "outer> ")
        self.type("echo status $?\n", "status 7")

    def test_a_target_that_makes_a_group_of_its_own_keeps_the_terminal(self):
        hotwait = self.start_shell()
        for rest in "", "| cat":
            self.type(f"{hotwait} timeout 600 sh -c 'echo up $((1 + 1)); read a; echo got $a' "
                      f"{rest}\n", "up 2")
            self.type("this\n", r"(?s)got this.*outer> ")

    def test_hotwait_stops_with_the_target_and_goes_on_with_it(self):
        script = ("import os, signal;"
                  "signal.signal(signal.SIGUSR1, lambda *_: os.write(1, b'\\n'));"
                  "os.write(1, b'%d\\n' % os.getpid()); os.read(0, 1); exit(5)")
        process = self.start(*self.words("-q", sys.executable, "-c", script), process_group=0,
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        target = int(process.stdout.readline())
        for send, whom in (os.killpg, process.pid), (os.kill, process.pid), (os.kill, target):
            process.send_signal(signal.SIGTSTP)
            wait_until(lambda: state_of(process.pid) == "T", "hotwait's stop")
            self.assertEqual(state_of(target), "T")
            send(whom, signal.SIGCONT)
            wait_until(lambda: "T" not in (state_of(process.pid), state_of(target)),
                       "both to go on")
            # Until hotwait passes signals on again, a second SIGTSTP would stop it alone.
            process.send_signal(signal.SIGUSR1)
            Output(process.stdout.fileno()).until("\n")
        process.stdin.close()
        self.assertEqual(process.wait(60), 5)


class Bpf(Recording, Case):
    method = "bpf"


class Perf(Recording, Case):
    method = "perf"
    unprivileged = True


class Timer(Recording, Case):
    method = "timer"
    unprivileged = True


class Stat(Relaying, Timed, Case):
    method = "perf"

    def words(self, *command):
        return [hotwait_path(), "stat", "-e", "task-clock", *command]


class StatUnprivileged(Case):
    method = "perf"
    unprivileged = True

    def test_it_says_when_a_shielded_program_went_uncounted(self):
        shielded = self.dir / "shielded"
        shielded.write_bytes(Path(program("delegating.c")).read_bytes())
        for mode in 0o755, 0o111:
            shielded.chmod(mode)
            done = self.hotwait("stat", "-e", "page-faults:u", "env", shielded, 150)
            self.assertEqual("the counts cover only" in done.stderr, mode == 0o111, done.stderr)


class Top(Relaying, Case):
    method = "perf"

    def words(self, *command):
        return [hotwait_path(), "top", "--stdio", "-d", "600", "--capture", "perf", *command]


class Series(Case):
    method = "perf"

    def test_an_interrupt_ends_the_series_and_then_hotwait(self):
        # This target survives the signal, so hotwait is not just passing its status on.
        target = self.dir / "target"
        target.write_text("#!/bin/sh\ntrap 'echo INT >> log; exit 0' INT; trap 'echo USR1 >> log' "
                          "USR1\necho up >> log; while :; do sleep 0.01; done\n")
        target.chmod(0o755)
        log = self.dir / "log"
        for words in (["record", "--capture", "perf", "--repeat", 9], ["stat", "-r", 9],
                      ["overhead", "--capture", "perf"], ["compare", target]):
            with self.subTest(words[0]):
                log.write_text("")
                process = self.start(hotwait_path(), *words, target, stdin=subprocess.DEVNULL,
                                     stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
                wait_until(log.read_text, "the target")
                process.send_signal(signal.SIGUSR1)
                wait_until(lambda: "USR1" in log.read_text(), "the first signal")
                process.send_signal(signal.SIGINT)
                self.assertEqual(process.wait(60), -signal.SIGINT)
                self.assertEqual(log.read_text().split(), ["up", "USR1", "INT"])

    def test_without_a_command_a_signal_completes_the_recording(self):
        target = self.start("sleep", 600)
        for number in signal.SIGINT, signal.SIGALRM:
            process = self.start(*self.record_words("-q", "-p", target.pid, "-o", number.name))
            wait_until((self.dir / number.name).exists, "the file")
            process.send_signal(number)
            self.assertEqual(process.wait(60), 0)
            self.assertNotIn("incomplete-file", self.finding_ids("-i", number.name))
        self.assertIsNone(target.poll())
