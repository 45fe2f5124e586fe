"""Each export is read by the tool that it is for, which must find the report's figures."""

import json
import os
import re
import time

import exports
import node_tools
import support

VIEW = ["--view", "wall"]


class Readers(exports.InventedCase):
    def setUp(self):
        super().setUp()
        self.invent()
        self.whole = self.total(*VIEW)
        rows = self.json("report", "--sort", "symbol", *VIEW)["rows"]
        self.totals = {row["symbol"]: row["total"] for row in rows
                       if re.fullmatch(r"work\d+", row["symbol"])}
        self.assertGreater(len(self.totals), 20)

    def test_go_tool_pprof(self):
        support.require("go")
        self.hotwait("export", "-o", "p.pb.gz", *VIEW)
        pprof = ["go", "tool", "pprof", "-unit=ns", "-nodefraction=0"]
        environment = {**os.environ, "GOTOOLCHAIN": "local", "PPROF_TMPDIR": str(self.dir)}
        text = self.run_command(*pprof, "-top", "p.pb.gz", env=environment).stdout
        self.assertIn(f"of {self.whole}ns total", text)
        self.assertIn("File: invented", text)
        found = {name: int(ns) for ns, name in re.findall(r"(\d+)ns +\S+% +(work\d+)\n", text)}
        self.assertEqual(found, self.totals)
        self.assertNotRegex(text, exports.CONTROLS)
        tags = self.run_command(*pprof, "-tags", "p.pb.gz", env=environment).stdout
        self.assertRegex(tags, rf" {self.total('--comm', 'worker', *VIEW)}(\.0)?ns .*: worker")

    def test_callgrind_annotate(self):
        support.require("callgrind_annotate")
        self.hotwait("export", "-o", "p.callgrind", *VIEW)
        annotate = ["callgrind_annotate", "--threshold=100", "--auto=no", "--show-percs=no"]
        done = self.run_command(*annotate, "--inclusive=yes", "p.callgrind")
        self.assertEqual(done.stderr, "")
        self.assertRegex(done.stdout, f"{self.whole:,} +PROGRAM TOTALS")
        found = {name: int(ns.replace(",", "")) for ns, name in
                 re.findall(r"([\d,]+) +invented.c:(work\d+) ", done.stdout)}
        outermost = {stack[1] for stack in self.folded(*VIEW)}
        for name in self.totals.keys() - outermost:
            self.assertEqual(found[name], self.totals[name], name)
        own = re.findall(r"^ *([\d,]+)  \S.*:", self.run_command(*annotate, "p.callgrind").stdout,
                         re.MULTILINE)
        self.assertEqual(sum(int(ns.replace(",", "")) for ns in own), self.whole)

    def test_speedscope_schema(self):
        self.hotwait("export", "-o", "p.speedscope.json", *VIEW)
        self.run_command(node_tools.node(), node_tools.HERE / "check_speedscope.js",
                         "p.speedscope.json")
        file = json.loads((self.dir / "p.speedscope.json").read_text())
        self.assertEqual(sum(profile["endValue"] for profile in file["profiles"]), self.whole)
        index = [frame["name"] for frame in file["shared"]["frames"]].index("work10")
        self.assertEqual(sum(weight for profile in file["profiles"] for stack, weight in
                             zip(profile["samples"], profile["weights"], strict=True)
                             if index in stack), self.totals["work10"])

    def test_firefox_profiler(self):
        node = node_tools.node()
        cli = node_tools.MODULES / "@firefox-devtools" / "profiler-cli" / "dist" / "profiler-cli.js"
        environment = {**os.environ, "PROFILER_CLI_SESSION_DIR": str(self.dir / "s"),
                       "PROFILER_CLI_NO_SYMBOLICATE": "1"}

        def profiler(*words):
            return self.run_command(node, cli, *words, env=environment).stdout

        self.hotwait("export", "-o", "p.firefox.json", *VIEW)
        # `load` gives its daemon half a second to start, so the daemon is started here.
        daemon = self.start(node, cli, "--daemon", self.dir / "p.firefox.json", "--session", "t",
                            env=environment)
        log, deadline = self.dir / "s" / "t.log", time.monotonic() + 120
        while not log.exists() or "Profile loaded successfully" not in log.read_text():
            self.assertTrue(daemon.poll() is None and time.monotonic() < deadline,
                            log.exists() and log.read_text())
            time.sleep(0.1)
        functions = [function for thread in range(4) for function in json.loads(
            profiler("thread", "functions", "--json", "--limit", 1000, "--include-idle",
                     "--thread", f"t-{thread}", "--session", "t"))["functions"]]
        self.assertAlmostEqual(sum(f["selfSamples"] for f in functions), self.whole / 1e6, 3)
        for name, ns in self.totals.items():
            self.assertAlmostEqual(sum(f["totalSamples"] for f in functions if f["name"] == name),
                                   ns / 1e6, 3)
