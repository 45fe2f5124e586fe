"""The HTML page in headless Chromium. One visit, by visit_page.js, serves all of these tests."""

import json
import re
import shutil

import exports
import node_tools
import support

WALL = ["--view", "wall"]
UNITS = {"s": 1e9, "ms": 1e6, "µs": 1e3, "ns": 1}


class Page(exports.InventedCase):
    seen = None

    def setUp(self):
        support.require("chromium")
        super().setUp()
        self.invent()
        if not Page.seen:
            self.hotwait("export", "--with-arguments", "-o", "p.html")
            self.hotwait("export", "--with-arguments", "-o", "p.svg")
            Page.seen = json.loads(self.run_command(
                node_tools.node(), node_tools.HERE / "visit_page.js", shutil.which("chromium"),
                "p.html", "p.svg", timeout=600).stdout)

    def assert_shows(self, text, ns):
        """That a time on the page is this one, to its three digits."""
        number, unit = re.search(r"([\d.]+) (s|ms|µs|ns)\b", f"{text} ns").groups()
        self.assertAlmostEqual(float(number) * UNITS[unit], ns, delta=0.0051 * ns)

    def assert_agrees(self, look, *words):
        """That the totals and the table of functions are those of the report."""
        for view, amount in zip(["cpu", "wait", "wall"], look["amounts"], strict=True):
            self.assert_shows(amount, self.total("--view", view, *words))
        report = self.json("report", "--sort", "symbol", "--view", look["view"], *words)
        rows = {row["symbol"]: row for row in report["rows"]}
        shown = [row for row in look["rows"] if re.fullmatch(r"(work|kernel)\d+", row[2])]
        self.assertGreater(len(shown), 10)
        for own, total, name in shown:
            self.assert_shows(own, rows[name]["self"])
            self.assert_shows(total, rows[name]["total"])

    def range_words(self, look):
        return ["--time", ",".join(re.fullmatch(r"(\S+) s to (\S+) s", look["chips"][0]).groups())]

    def test_no_errors_and_no_requests(self):
        self.assertEqual(self.seen["errors"], [])
        requests = [url for url in self.seen["requests"] if not url.startswith("data:")]
        self.assertEqual([url.split("/")[0] + url.split("/")[-1] for url in requests],
                         ["file:p.html", "file:p.svg"])

    def test_it_opens_on_running_and_waiting_and_agrees_with_the_report(self):
        self.assertEqual(self.seen["opened"]["view"], "wall")
        self.assert_agrees(self.seen["opened"])
        self.assertEqual(self.seen["running"]["view"], "cpu")
        self.assert_agrees(self.seen["running"])

    def test_zoom(self):
        for look in self.seen["zoomed"], self.seen["keyZoomed"]:
            self.assertEqual(look["chips"], [f"zoomed to {look['frame'][0]}"])
            self.assertEqual(look["subject"], look["frame"][:1])
            self.assertNotEqual(look["picture"], self.seen["opened"]["picture"])
        self.assertEqual(self.seen["tooltip"], self.seen["zoomed"]["frame"][0])
        self.assertEqual(self.seen["unzoomed"]["chips"], [])

    def test_search(self):
        look = self.seen["searched"]
        self.assertEqual([row[2] for row in look["rows"]], ["work10"])
        self.assertTrue(look["matches"].startswith("1 function, "))
        self.assert_shows(look["matches"], 1000 * self.folded(*WALL).under("work10"))
        self.assertNotEqual(look["picture"], self.seen["unzoomed"]["picture"])

    def test_a_range_and_a_thread_filter_the_rest(self):
        for look in self.seen["ranged"], self.seen["keyRanged"]:
            self.assert_agrees(look, *self.range_words(look))
        look = self.seen["threaded"]
        self.assertEqual(look["chips"][1], "worker 101")
        self.assert_agrees(look, "--tid", "101", *self.range_words(look))

    def test_sorting_callers_and_callees(self):
        names = [row[2] for row in self.seen["sorted"]["rows"]]
        self.assertEqual(names, sorted(names))
        calls = {pair for stack in self.folded(*WALL) for pair in zip(stack[1:], stack[2:])}
        for side, wanted in (("callers", {a for a, b in calls if b == "work10"}),
                             ("callees", {b.removesuffix("_[k]") for a, b in calls
                                          if a == "work10"})):
            self.assertTrue(self.seen[side])
            self.assertLessEqual({name.replace(";", "_") for name in self.seen[side]}, wanted)

    def test_locks_and_lines(self):
        lock = self.json("locks")["locks"][0]
        self.assertEqual(self.seen["locks"][1], lock["name"])
        self.assert_shows(re.match(r"[\d.]+ m?s", self.seen["locks"][0])[0], lock["wait_ns"])
        self.assertTrue(self.seen["holders"])
        self.assertTrue(any(re.fullmatch(r"invented\.c:\d+", line) for line in self.seen["lines"]))

    def test_theme_and_help(self):
        self.assertEqual(len(set(self.seen["backgrounds"])), 2)
        self.assertTrue(self.seen["keysShown"])

    def test_hostile_names_stay_text(self):
        self.assertEqual(self.seen["title"],
                         "</script><script>document.title='owned'</script> – hotwait")
        self.assertIn("<img src=x onerror=\"document.title='owned'\">",
                      [row[2] for row in self.seen["opened"]["rows"]])
        self.assertEqual(self.seen["foreignElements"], 0)

    def test_the_svg_zooms_and_searches(self):
        stacks = self.folded()
        share = 100 * stacks.under("worker") / stacks.total()
        self.assertAlmostEqual(self.seen["svgWidths"][0], share, 2)
        self.assertAlmostEqual(self.seen["svgWidths"][1], 100)
        self.assertEqual(self.seen["svgSearch"], f"worker: {share:.1f}%")
