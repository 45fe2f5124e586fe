"""What the tests of the page share. A class starts one browser, and makes each recording once."""

import collections
import re
import tempfile

import exports
import page_driver
import support

UNITS = {"s": 1e9, "ms": 1e6, "µs": 1e3, "ns": 1, "B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9}
AMOUNT = ".cost > :first-child"
WIDE = 1280, 1400


def amount(text):
    """The first time or size in the text."""
    if text == "0":
        return 0
    number, unit = re.search(rf"([\d.,]+) ({'|'.join(UNITS)})\b", text).groups()
    return float(number.replace(",", "")) * UNITS[unit]


def sums(pairs):
    total = collections.Counter()
    for key, weight in pairs:
        total[key] += weight
    return +total


class PageCase(exports.InventedCase):
    program_name = "chromium"
    files = {}

    @classmethod
    def setUpClass(cls):
        support.require(cls.program_name)
        cls.browser = page_driver.Browser(cls.program_name, tempfile.mkdtemp(dir=support.scratch()))
        cls.addClassCleanup(cls.browser.close)

    def setUp(self):
        super().setUp()
        self.browser.size(*WIDE)

    def tearDown(self):
        self.assertEqual(self.browser.problems(), [])

    def reuse(self, name, make):
        """Puts hotwait.data in place, which `make` writes the first time."""
        if name not in self.files:
            make()
            self.files[name] = (self.dir / "hotwait.data").read_bytes()
        (self.dir / "hotwait.data").write_bytes(self.files[name])

    def record_two_acts(self):
        if refusal := support.method_refusal("auto", False):
            self.skipTest(refusal)
        (self.dir / "input.txt").touch()
        self.reuse("two_acts", lambda: self.record(
            "-q", support.program("two_acts.c"), support.program("nap.c", "-g0", "-static"),
            "child", 20, "input.txt"))

    def show(self, fragment="", *words):
        self.hotwait("export", "-o", "p.html", *words)
        self.browser.open(self.dir / "p.html", fragment)

    def assert_shows(self, text, weight):
        """That a figure on the page is this one, to its three digits."""
        self.assertAlmostEqual(amount(text), weight, delta=0.0051 * weight + 2, msg=text)

    def assert_sums(self, shown, wanted):
        """That pairs of a key and a figure on the page add up as the pairs of the JSON do."""
        shown, wanted = sums((key, amount(text)) for key, text in shown), sums(wanted)
        self.assertTrue(wanted)
        for key in shown | wanted:
            self.assertAlmostEqual(shown[key], wanted[key], delta=0.0051 * wanted[key] + 50,
                                   msg=key)

    def assert_functions_agree(self, *words):
        """That the table of functions is the report's. A name is whole in its title."""
        self.browser.open_all("#function-table")
        shown = self.browser.evaluate("""[...document.querySelectorAll("#function-table tbody tr")]
            .map((row) => [row.querySelector(".name").title,
                           ...[...row.querySelectorAll(".cost > :first-child")]
                               .map((cell) => cell.textContent)])""")
        rows = self.json("report", "--sort", "dso,symbol", *words)["rows"]
        self.assert_shows(self.browser.text("#views [aria-pressed=true] span"),
                          sum(row["self"] for row in rows))
        # The page replaces what cannot be printed, and names code without names for its object.
        plain = re.compile(r"[\w:.<>, ()]+", re.ASCII).fullmatch
        names = {row["symbol"] for row in rows if plain(row["symbol"])}
        for column, field in enumerate(["self", "total"], 1):
            self.assert_sums([(row[0], row[column]) for row in shown if row[0] in names],
                             [(row["symbol"], row[field]) for row in rows if plain(row["symbol"])])

    def parameter(self, key):
        found = re.search(f"[#&]{key}=([^&]*)", self.browser.address())
        return found and found[1]
