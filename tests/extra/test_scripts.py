"""JavaScript, Ruby and PHP, in their own terms.

To try other versions, put them first on the PATH.
"""

import glob
import json
import os
import re
import shutil
import socket
import struct
from pathlib import Path

from stacks import StackCase, hard, holds
from support import PROGRAMS, require, share_tolerance, wait_until

ROUNDS = 1200
# Names are read from a live process, so these wait for the recorder before they end.
NODE_PAUSES = '\nprocess.on("exit", () => require("child_process").execFileSync("%s", ["pause"]));'
ENDINGS = {"calls.js": NODE_PAUSES, "wasm.js": NODE_PAUSES, "app.php": '\nexec("%s pause");',
           "größe 1.mjs": '\nimport { execFileSync } from "child_process";'
                          'if (!isMainThread) execFileSync("%s", ["pause"]);'}


class ScriptCase(StackCase):
    def script(self, name, text):
        (self.dir / name).write_text(text + (ENDINGS[name] % hard() if name in ENDINGS else ""))
        return name

    def running(self, *words):
        return self.folded("--view", "cpu", *words)

    def assert_mostly_under(self, stacks, *frames):
        """Nearly all that runs in the last of the frames has them as its callers."""
        weight = stacks.under(frames[-1])
        self.assertTrue(weight, f"no {frames[-1]} in {stacks.most_common(5)}")
        right = sum(each for stack, each in stacks.items() if holds(stack, frames))
        self.assertGreater(right / weight, 0.95, f"{frames}: {stacks.most_common(5)}")


class Orders:
    """The checks for one of tests/programs/orders.*, which times itself."""

    main = "main"

    def setUp(self):
        require(self.command)
        super().setUp()
        self.source = self.install(PROGRAMS / self.file, self.file)

    def line_of(self, mark):
        lines = self.source.read_text().splitlines()
        return next(f"{self.file}:{n}" for n, line in enumerate(lines, 1) if line.endswith(mark))

    def assert_possible(self, stacks):
        """No stack mixes what main() calls. Without BPF, a thread may move while it is read."""
        branches = [set(chain[chain.index(self.main) + 1:]) - {...} for chain in self.chains]
        mixed = {stack: weight for stack, weight in stacks.items()
                 if sum(not branch.isdisjoint(stack) for branch in branches) > 1
                 and self.main in stack}
        allowed = 0 if self.method == "bpf" or self.command == "node" else 0.03 * stacks.total()
        self.assertLessEqual(sum(mixed.values()), allowed, mixed)
        for chain in self.chains[:2]:
            self.assert_mostly_under(stacks, *chain)

    def test_shares_stacks_and_lines(self):
        spent = json.loads(self.record("-q", self.command, self.source, ROUNDS).stdout)
        stacks = self.running()
        self.assert_possible(stacks)
        encoding, tallying = (stacks.under(chain[-1]) for chain in self.chains[:2])
        both = encoding + tallying
        samples = self.json("report")["recording"]["samples"] * both / stacks.total()
        share = spent["encode"] / sum(spent.values())
        self.assertAlmostEqual(encoding / both, share, delta=share_tolerance(share, samples, 0.03))
        # A stack that is read late has the time in the sleep that follows.
        self.assertLess(stacks.under(self.chains[2][-1]), 0.2 * both)
        self.assertGreater(stacks.whole_share(), 0.95)
        self.assertGreater(self.folded("--view", "wait").under(self.chains[2][-1]), 0)

        lines = [row["srcline"] for row in self.json("report", "--sort", "srcline")["rows"]]
        self.assertTrue(any(line.endswith(self.line_of("hot")) for line in lines[:6]), lines[:6])
        self.assertFalse(self.running("--frames", "native").under(self.chains[0][-1]))
        self.assertFalse({"runtime-unknown", "jit-unnamed"} & self.finding_ids())

    def test_attaching(self):
        target = self.start(self.command, self.source, 10**9)
        # It has begun its rounds once it has slept many times.
        status = f"/proc/{target.pid}/status"
        wait_until(lambda: switches(status) > 200, "the program to start")
        self.record("-q", "-p", target.pid, "--duration", "3s")
        self.assert_mostly_under(self.running(), *self.chains[0])


def switches(status):
    with open(status) as lines:
        return next(int(line.split()[1]) for line in lines if line.startswith("voluntary_ctxt"))


class NodeOrders(Orders):
    command, file = "node", "orders.js"
    chains = (("main", "Store.persist", "encode"), ("main", "report", ..., "each", "tally"),
              ("main", "nap"))


class RubyOrders(Orders):
    command, file = "ruby", "orders.rb"
    main = "Object#main"
    chains = (("<main>", "Object#main", "Store#persist", "Object#encode"),
              ("Object#main", "Reports.report", "Enumerable#each_with_index", "Array#each",
               "block in Reports.report", "Object#tally"),
              ("Object#main", "Object#nap"))


class PhpOrders(Orders):
    command, file = "php", "orders.php"
    chains = (("(top level) orders.php", "main", "Store::persist", "encode"),
              ("main", "report", "array_map", "tally"), ("main", "nap"))


class NodeWithBpf(NodeOrders, ScriptCase):
    method = "bpf"


class NodeUnprivileged(NodeOrders, ScriptCase):
    method, unprivileged = "perf", True


class RubyWithBpf(RubyOrders, ScriptCase):
    method = "bpf"


class RubyUnprivileged(RubyOrders, ScriptCase):
    method, unprivileged = "perf", True


class PhpWithBpf(PhpOrders, ScriptCase):
    method = "bpf"


class PhpUnprivileged(PhpOrders, ScriptCase):
    method, unprivileged = "perf", True


class Node(ScriptCase):
    method = "perf"

    def setUp(self):
        require("node")
        super().setUp()

    def test_each_tier(self):
        source = self.install(PROGRAMS / "orders.js", "orders.js")
        for tier in 0, 1:  # the interpreter, and the baseline compiler
            with self.subTest(tier):
                self.record("-q", "node", f"--max-opt={tier}", source, 120)
                self.assert_mostly_under(self.running(), "main", "Store.persist", "encode", "mix")
                rows = self.json("report", "--sort", "srcline")["rows"]
                lines = {row["srcline"].rsplit("/", 1)[-1] for row in rows}
                self.assertLessEqual({"orders.js:6", "orders.js:11", "orders.js:17"}, lines)

    def test_short_calls_have_their_callers(self):
        """Most samples fall in a prologue, an epilogue or a builtin that has no frame."""
        self.record("-q", "-F", "5000", "node", "--no-turbo-inlining", self.script("calls.js", """
            function left(x) { return x + "a"; }
            function right(x) { return x * 1.5; }
            function viaLeft(x) { return left(x).length; }
            function viaRight(x) { return right(x, x) + 1; }
            function loop() { for (let i = 0; i < 3e7; i++) viaLeft(i & 7) + viaRight(i); }
            loop();"""))
        stacks = self.running()
        self.assert_mostly_under(stacks, "loop", "viaLeft", "left")
        self.assert_mostly_under(stacks, "loop", "viaRight", "right")
        for stack in stacks:
            sides = {"left", "viaLeft"}, {"right", "viaRight"}
            self.assertTrue(any(side.isdisjoint(stack) for side in sides), stack)

    def test_names_in_a_module_and_a_worker(self):
        self.record("-q", "node", self.script("größe 1.mjs", r"""
            import { Worker, isMainThread } from "worker_threads";
            const spin = () => { for (let i = 0, x = 0; i < 1e8; i++) globalThis.x = x ^= i; };
            const text = `${/[}/]/.test("{") ? "}" : `{`}`; // }
            const Größe = class { constructor() { this.𝑓(); } 𝑓() { spin(); } };
            if (isMainThread) new Worker(new URL(import.meta.url));
            else [0].forEach(() => new Größe());"""))
        self.assert_mostly_under(self.running(), "(top level) größe 1.mjs", "forEach (built in)",
                                 "(anonymous) größe 1.mjs:7", "Größe.constructor", "Größe.𝑓",
                                 "spin")

    def test_webassembly_after_an_await(self):
        # It exports f(n), which counts n down.
        module = ("0061736d0100000001050160017f0003020100070501016600000a10010e000340200041016b"
                  "22000d000b0b")
        self.record("-q", "node", self.script("wasm.js", f"""
            const code = new WebAssembly.Module(Buffer.from("{module}", "hex"));
            async function count() {{ await 0; new WebAssembly.Instance(code).exports.f(2e8); }}
            count();"""))
        self.assert_mostly_under(self.running(), "count", "[WebAssembly]")

    def test_a_wait_is_placed_in_the_script(self):
        source = self.script("run.js", """
            function mine() { require("child_process").execSync("sleep 0.5"); }
            mine();""")
        self.assertIn("in mine run.js:", self.record("node", source).stderr)

    def test_the_pool_of_libuv_is_idle_however_often_it_is_woken(self):
        self.record("-q", "node", self.script("files.js", """
            const next = n => n && require("fs").stat(".", () => setTimeout(next, 1, n - 1));
            next(300);"""))
        rows = self.json("report", "--view", "wait", "--sort", "reason")["rows"]
        waits = {row["reason"]: row["self"] for row in rows}
        self.assertLess(waits.get("condition variable", 0), 0.1 * waits["parked"], waits)

    def test_collection_regular_expressions_and_idle_pools(self):
        self.record("-q", "node", self.script("work.js", """
            function hoard() { const all = []; for (let i = 0; i < 2e6; i++) all.push({ i }); }
            function match() { for (let n = 0; n < 26; n++) /^(a+)+b/.test("a".repeat(n)); }
            require("fs").stat(".", () => { hoard(); match(); });"""))
        stacks = self.running()
        self.assertTrue(stacks.under("hoard", "[garbage collection]"))
        self.assertTrue(stacks.under("match", "[regular expression]"))
        self.assertRegex(self.hotwait("report", "--summary").stdout, r"\(\d+ idle threads\)")


class Ruby(ScriptCase):
    def setUp(self):
        require("ruby")
        super().setUp()

    def waits(self, source):
        self.record("-q", "ruby", "--disable-gems", self.script("app.rb", source))
        return self.hotwait("locks").stdout

    def reasons_in(self, method):
        rows = self.json("report", "--view", "wait", "--sort", "reason,symbol")["rows"]
        return {row["reason"] for row in rows if row["symbol"] == method}

    def test_the_global_lock(self):
        locks = self.waits("""
            def spent = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
            def crunch
              100_000.times {} while spent < 0.3
            end
            3.times.map { Thread.new { crunch } }.each(&:join)""")
        self.assertRegex(locks, r"(?s)mutex GVL: .*Waiters.*Object#crunch.*holder.*Object#crunch")
        self.assertIn("thread join", self.reasons_in("<main>"))

    def test_other_waits_are_not_for_the_global_lock(self):
        locks = self.waits("""
            lock, queue = Mutex.new, Queue.new
            def enter(lock) = lock.synchronize {}
            def hold = sleep(1)
            def take(queue) = queue.pop
            threads = lock.synchronize do
              [Thread.new { enter(lock) }, Thread.new { take(queue) }].tap { hold }
            end
            queue << 1
            threads.each(&:join)""")
        self.assertIn("mutex", self.reasons_in("Object#enter"))
        self.assertIn("condition variable", self.reasons_in("Object#take"))
        self.assertIn("sleep", self.reasons_in("Object#hold"))
        self.assertRegex(locks, r"mutex 0x\w+ \(Mutex\).*\n.*Waiters\n.*Object#enter")

    def test_yjit(self):
        if self.run_command("ruby", "--yjit", "-e", "exit RubyVM::YJIT.enabled?",
                            status=None).returncode:
            self.skipTest("this Ruby has no YJIT")
        self.record("-q", "ruby", "--yjit", PROGRAMS / "orders.rb", 200)
        self.assert_mostly_under(self.running(), "_start", ..., *RubyOrders.chains[0])

    def test_an_extension_that_calls_back_in_a_child(self):
        self.record("-q", "ruby", "--disable-gems", "-rstringio", self.script("app.rb", """
            def spin = 20_000.times { |i| i * i }
            Process.wait(fork { StringIO.new("\\n" * 300).each_line { spin } })"""))
        stacks = self.running()
        self.assert_mostly_under(stacks, "StringIO#each_line", ..., "Object#spin")
        for stack in stacks:
            if "Object#spin" in stack:
                self.assertNotEqual(stack[stack.index("Object#spin") - 2], "StringIO#each_line")


def fastcgi_request(path, **parameters):
    """Sends one request to a FastCGI server at a Unix socket, and returns all that it answers."""
    def record(kind, content=b""):
        return struct.pack("!BBHHxx", 1, kind, 1, len(content)) + content
    pairs = b"".join(bytes([len(name), len(value)]) + f"{name}{value}".encode()
                     for name, value in parameters.items())
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(str(path))
        server.sendall(record(1, struct.pack("!H6x", 1)) + record(4, pairs) + record(4) + record(5))
        return server.makefile("rb").read()


def listens(path):
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


class Php(ScriptCase):
    def test_workers_of_fpm(self):
        fpm = next(iter(glob.glob("/usr/sbin/php-fpm*")), None)
        if not fpm:
            self.skipTest("php-fpm is not installed")
        source, path = self.install(PROGRAMS / "orders.php", "orders.php"), self.dir / "socket"
        self.script("fpm.conf", f"[global]\nerror_log=/dev/null\n[pool]\nlisten={path}\n"
                    "pm=static\npm.max_children=2\npm.max_requests=2\n")
        recorder = self.start(*self.record_words("-q", fpm, "-n", "-F", "-R", "-y",
                                                 self.dir / "fpm.conf"))
        try:
            wait_until(lambda: listens(path), "php-fpm to listen")
            for _ in range(6):
                self.assertIn(b"encode", fastcgi_request(path, SCRIPT_FILENAME=str(source),
                                                         REQUEST_METHOD="GET", ROUNDS="150"))
        finally:
            recorder.terminate()
            recorder.wait(60)
        self.assert_mostly_under(self.running(), *PhpOrders.chains[0])

    def test_compiled_code_and_regular_expressions(self):
        require("php")
        self.record("-q", "php", "-dopcache.enable_cli=1", "-dopcache.jit=tracing",
                    "-dopcache.jit_buffer_size=16M", self.script("app.php", """<?php
            function spin() { for ($i = $x = 0; $i < 2e7; $i++) $x = ($x * 31 + $i) % 1009; }
            function search($text) { preg_match("/^(a|ab)*c/", $text); }
            spin();
            for ($i = 0; $i < 50000; $i++) search(str_repeat("ab", 500) . "xc");"""))
        stacks = self.running("--frames", "all")
        self.assert_mostly_under(stacks, "_start", ..., "spin")
        self.assert_mostly_under(stacks, "_start", ..., "search", "preg_match")

    def test_an_unknown_version_gives_native_stacks_and_a_finding(self):
        require("php")
        binary = self.install(shutil.which("php"), "php")
        binary.write_bytes(re.sub(rb"(?<=X-Powered-By: PHP/)\d\.\d", b"9.9", binary.read_bytes()))
        libraries = Path(shutil.which("php")).parents[1] / "lib"
        self.record("-q", binary, "-n", PROGRAMS / "orders.php", 100,
                    env={**os.environ, "LD_LIBRARY_PATH": libraries})
        self.assertIn("PHP 9.9", self.hotwait("report", "--summary").stdout)
        self.assertFalse(self.running().under("encode"))
        self.assertTrue(self.running().under("execute_ex"))
