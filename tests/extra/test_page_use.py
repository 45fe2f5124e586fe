"""Using the HTML page: by pointer, by keyboard, on a small screen, and with hostile input."""

import re
import urllib.parse

from page_support import AMOUNT, PageCase

WALL = ["--view", "wall"]
ROW = 20
MARKUP = "<img src=x onerror=\"document.title='owned'\">"
PICTURE = 'document.querySelector("#{} canvas").toDataURL()'


class Use(PageCase):
    def setUp(self):
        super().setUp()
        self.reuse("invented", self.invent)

    def test_it_asks_for_no_other_file_and_names_stay_text(self):
        self.browser.requests()
        hostile = urllib.parse.quote(MARKUP)
        self.show(f"#only={hostile}&threads={hostile}&sort={hostile}&by={hostile}&view=__proto__"
                  "&tab=constructor&zoom=9.99999&func=99999&at=9999999&time=2,1&window=x&tid=-1",
                  "--with-arguments")
        self.assertEqual(self.browser.evaluate("document.title"),
                         "</script><script>document.title='owned'</script> – hotwait")
        self.assertEqual(self.browser.text("#only-chip"), MARKUP)
        self.assertIn(MARKUP, self.browser.texts("#function-table .name"))
        self.assertEqual(self.browser.texts("img, main script, span.name *"), [])
        schemes = {url.split(":")[0] for url in self.browser.requests()}
        self.assertEqual(schemes - {"data"}, {"file"})

    def test_a_function_has_one_figure_with_or_without_the_kernels_part_of_waits(self):
        self.show("#view=wall&search=/^kernel1$/")
        total = self.json("report", *WALL, "--sort", "symbol", "-S", "kernel1")["rows"][0]["total"]
        for weight in total, 1000 * self.folded(*WALL).under("kernel1_[k]"):
            self.assert_shows(self.browser.text("#matches"), weight)
            self.assert_shows(self.browser.text(f"#function-table td + td {AMOUNT}"), weight)
            self.browser.click("#kernel")

    def test_every_caller_can_be_reached_and_left_again(self):
        self.show("#view=wall&kernel=1&search=/^work10$/")
        self.browser.open_all("#neighbours")
        callers = {a for stack in self.folded(*WALL) for a, b in zip(stack[1:], stack[2:])
                   if b == "work10"}
        plain = re.compile(r"work\d+").fullmatch
        self.assertEqual(set(filter(plain, self.browser.texts(".callers .name"))),
                         set(filter(plain, callers)))
        self.assertGreater(len(self.browser.texts(".callers .name")), 10)
        self.browser.click(".callers button")
        self.assertNotEqual(self.browser.text(".subject .name"), "work10")
        self.browser.click(".subject .link")
        self.assertEqual(self.browser.text(".subject .name"), "work10")

    def test_sorting_starts_from_the_top(self):
        self.show()
        scrolled = 'document.getElementById("function-table").scrollTop'
        self.browser.evaluate(f"{scrolled} = 200")
        self.browser.click("th.function button")
        names = self.browser.evaluate(
            '[...document.querySelectorAll("#function-table .name")].map((name) => name.title)')
        self.assertEqual(names, sorted(names))
        self.assertEqual(self.browser.evaluate(scrolled), 0)

    def test_search(self):
        self.show()
        plain = self.browser.evaluate(PICTURE.format("flame"))
        for text, answer in (("work10 ", "1 function, "), ("work10|kernel1", "2 functions, "),
                             ("/(/", "bad pattern"), ("^work", "between slashes")):
            self.browser.go(f"search={text}".replace(" ", "+"))
            self.assertIn(answer, self.browser.text("#matches"))

        self.browser.size(1280, 600)
        self.browser.go("")
        self.browser.evaluate("scrollTo(0, 500)")
        self.browser.press("/")
        self.browser.type("work10")
        self.assertEqual(self.browser.evaluate("scrollY"), 500)
        self.assertNotEqual(self.browser.evaluate(PICTURE.format("flame")), plain)
        seen = set()
        for _ in range(3):
            self.browser.press("Enter")
            seen.add(tuple(self.browser.texts("#frame > *")))
        self.assertEqual([frame[0] for frame in seen], ["work10"] * 3)

    def test_a_double_click_zooms_once(self):
        self.show()
        self.browser.point("#flame canvas", 0.01, 4.5 * ROW)
        name = self.browser.text("#tooltip .name")
        self.browser.twice()
        self.assertEqual(len(self.parameter("zoom").split(".")), 4)
        self.assertEqual(self.browser.text("#neighbours .subject .name"), name)
        self.browser.click("#zoom-chip")
        self.assertEqual(self.browser.evaluate('document.getElementById("flame").scrollTop'), 0)

    def drag(self, start, end):
        self.browser.point("#tracks canvas", start, 30)
        self.browser.down()
        self.browser.point("#tracks canvas", end, 30)

    def test_dragging_and_zooming_the_timeline(self):
        self.show()
        self.drag(0.6, 0.2)
        self.assertRegex(self.browser.text("#range-label"), r"\d m?s to .* m?s \(")
        self.browser.press("Escape")
        self.browser.up()
        self.assertIsNone(self.parameter("time"))
        self.drag(0.6, 0.2)
        self.browser.up()
        self.assert_functions_agree(*WALL, "--time", self.parameter("time"))

        before = self.browser.evaluate(PICTURE.format("tracks"))
        self.browser.point("#tracks canvas", 0, 30)
        self.browser.pinch(-1500)
        self.assertNotEqual(self.browser.evaluate(PICTURE.format("tracks")), before)
        self.browser.go("window=0,0.0009")
        self.assertIn("500 µs", self.browser.texts("#axis span"))

    def test_the_timeline_by_keyboard(self):
        self.show()
        self.browser.press("r", "ArrowDown", "ArrowDown", "Enter", *["ArrowRight"] * 3, "[",
                           *["ArrowRight"] * 40, "]", "z")
        self.assertEqual(self.browser.text("#tid-chip"), "worker 101")
        self.assert_functions_agree(*WALL, "--tid", 101, "--time", self.parameter("time"))
        self.browser.press("o", "f", "ArrowDown")
        self.assertIn("worker 101", self.browser.text("#flame-hint"))
        self.assertRegex(self.browser.texts("#frame > *")[1], r"s to .*s \(")
        self.browser.press("r", "Tab")
        self.assertFalse(self.browser.evaluate('!!document.activeElement.closest("#timeline")'))
        self.browser.press("l", "?")
        self.assertEqual(self.parameter("tab"), "locks")
        self.assertTrue(self.browser.evaluate('document.getElementById("keys").open'))

    def test_a_finding_leads_to_its_view(self):
        self.show()
        self.assertNotIn("See: hotwait", self.browser.text("#findings"))
        self.browser.click('#findings a[href*="tab=locks"]')
        self.assertEqual(self.browser.evaluate("document.activeElement.id"), "locks-tab")
        self.assertTrue(self.browser.texts(".lock"))

    def test_it_says_what_its_figures_are_of(self):
        self.show("", "-S", "work10", "--time", "0.1,0.2")
        self.assertIn("--symbol work10 --time 0.1,0.2", self.browser.text("#findings .scope"))
        self.show("", "--weight", "samples")
        self.assertEqual(self.browser.texts("#views button"), [
            f"{label}{self.total('--view', view, field='samples'):,}"
            for label, view in [("Running", "cpu"), ("Waiting", "wait"), ("Both", "wall")]])
        self.invent(samples=0)
        self.show()
        self.assertIn("No sample was taken", self.browser.text("#frame"))

    def test_long_names_keep_their_ends(self):
        self.record("-q", self.program("long_names.cpp"))
        self.show("#search=lower_bound")
        self.assertIn("store::Tree<…>::lower_bound", self.browser.texts("#function-table .name"))

    def test_accessibility_in_both_themes_wide_and_narrow(self):
        self.record_two_acts()
        self.show()
        tabs = self.browser.evaluate(
            '[...document.querySelectorAll("[role=tabpanel]")].map((panel) => panel.id)')
        for index, tab in enumerate(tabs * 2):
            theme = "light" if index < len(tabs) else "dark"
            self.browser.size(400 if (index % len(tabs) + (theme == "dark")) % 2 else 1280, 900)
            self.browser.go(f"view=wall&tab={tab}&theme={theme}&at=3&time=0,99&search=_table")
            with self.subTest(tab=tab, theme=theme):
                self.assertEqual(self.browser.violations(), [])
                self.assertTrue(self.browser.evaluate(
                    "document.documentElement.scrollWidth <= innerWidth"))

    def test_the_svg_zooms_and_searches(self):
        self.hotwait("export", "--with-arguments", "-o", "p.svg")
        self.browser.open(self.dir / "p.svg")
        frame = "#frames > svg:nth-child(2)"
        width = f'parseFloat(document.querySelector("{frame}").getAttribute("width"))'
        stacks = self.folded()
        share = 100 * stacks.under("worker") / stacks.total()
        self.assertAlmostEqual(self.browser.evaluate(width), share, 2)
        self.browser.click(f"{frame} rect")
        self.assertAlmostEqual(self.browser.evaluate(width), 100)
        self.browser.evaluate('window.prompt = () => "worker"; null')
        self.browser.press("/")
        self.assertRegex(self.browser.text("#search"), re.escape(f"worker: {share:.1f}%"))
