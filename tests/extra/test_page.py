"""That each section of the HTML page agrees with the command line, in Chromium and in Firefox."""

import json
import re

import exports
from page_support import AMOUNT, PageCase, amount, sums

WALL = ["--view", "wall"]


class Agreement:
    def test_functions_in_each_view_range_and_thread(self):
        self.record_two_acts()
        self.show()
        tid = self.json("report", *WALL, "--sort", "tid", "--comm", "get_user")["rows"][0]["tid"]
        pid = max(row["pid"] for row in self.json("report", *WALL, "--sort", "pid")["rows"])
        end = self.json("path")["wall_ns"] / 1e9
        time = f"{0.2 * end:.4f},{0.7 * end:.4f}"
        for choices in ({"view": "cpu"}, {"view": "wait"}, {"view": "wall", "time": time},
                        {"view": "wall", "tid": tid}, {"view": "wall", "pid": pid}):
            with self.subTest(choices):
                self.browser.go("&".join(f"{key}={value}" for key, value in choices.items()))
                self.assert_functions_agree(*(f"--{key}={value}" for key, value in choices.items()))

    def test_source_lines_with_inlined_code_and_without_lines(self):
        self.record_two_acts()
        self.show("#view=wall&tab=lines")
        self.browser.open_all("#lines")
        shown = self.browser.rows("#lines > div > ul > li", ".place", AMOUNT)
        rows = self.json("report", *WALL, "--sort", "symbol,srcline")["rows"]
        self.assert_sums(shown, [(row["srcline"] if re.search(r":[1-9]\d*$", row["srcline"])
                                  else "no line", row["self"]) for row in rows])
        self.assertIn("no line", dict(shown))

        self.browser.go("view=cpu&tab=lines&search=crunch")
        self.assertRegex(self.browser.text("#lines .label"),
                         r"^two_acts.c:\d+ in mix, inlined in crunch")
        self.assertIn("x", self.browser.text("#lines .source .hot"))

    def test_an_inlined_call_is_marked_and_its_caller_has_the_self_cost(self):
        self.record_two_acts()
        self.show("#view=cpu&search=/^mix$/")
        self.browser.press("n")
        self.assertIn("inlined", self.browser.text("#frame .muted"))
        self.assertEqual(self.browser.rows("#function-table tbody tr", AMOUNT, "button"),
                         [["0", "mix (inlined)"]])
        self.browser.go("view=cpu&graph=up&search=/^crunch$/")
        self.browser.press("n")
        own = self.json("report", "--sort", "symbol", "-S", "crunch")["rows"][0]["self"]
        self.assert_shows(self.browser.texts("#frame > *")[1], own)

    def table_lock(self, *words):
        locks = self.json("locks", *words)["locks"]
        return next(lock for lock in locks if lock["name"] == "table_lock")

    def lock_item(self):
        """The selector of table_lock. A busy machine may put a lock of the kernel's before it."""
        place = self.browser.texts(".lock > .title > .name").index("table_lock")
        return f"#locks > ul:first-of-type > li:nth-child({place + 1})"

    def lock_side(self, side):
        """Each place's function names, innermost first, and its time."""
        self.browser.open_all("#locks")
        rows = f"{self.lock_item()} .{side} .row"
        return [(tuple(name.split()[0] for name in text.split(" in ")[-1].split(" ← ")), time)
                for text, time in self.browser.rows(rows, ".label", AMOUNT)]

    def assert_lock_agrees(self, *words):
        lock, item = self.table_lock(*words), self.lock_item()
        self.assert_shows(self.browser.text(f"{item} {AMOUNT}"), lock["wait_ns"])
        facts = self.browser.text(f"{item} .title .muted")
        self.assertRegex(facts, f" {lock['count']} waits? by {lock['threads']} thread")
        self.assert_shows(facts.split("longest")[1], lock["longest_ns"])
        self.assert_sums([(chain[1], time) for chain, time in self.lock_side("waiters")
                          if chain[0] == "lock_table"],
                         [(each["stack"][each["stack"].index("lock_table") - 1], each["wait_ns"])
                          for each in lock["waiters"] if "lock_table" in each["stack"]])
        self.assertAlmostEqual(sum(amount(time) for _, time in self.lock_side("holders")),
                               lock["wait_ns"], delta=0.0051 * lock["wait_ns"])
        return lock

    def savers(self):
        return [(name, time) for chain, time in self.lock_side("holders")
                for name in chain if name.startswith("save_")]

    def test_waiters_and_holders_are_told_apart_and_follow_the_range(self):
        self.record_two_acts()
        self.show("#tab=locks")
        lock = self.assert_lock_agrees()
        self.assertIn("get_order", " ".join(self.browser.texts(".waiters .threads button")))
        self.assert_sums(self.savers(), [(name, each["wait_ns"]) for each in lock["holders"]
                                         for name in each["stack"] if name.startswith("save_")])

        self.browser.go("view=wall&tab=waits&search=/^interval$/")
        self.browser.click("#waits .jump")
        middle = sum(map(float, self.parameter("window").split(","))) / 2
        for time, saver in (f"0,{middle:.6f}", "save_user"), (f"{middle:.6f},999", "save_order"):
            self.browser.go(f"tab=locks&time={time}")
            self.assert_lock_agrees("--time", time)
            self.assertEqual(set(dict(self.savers())), {saver})

    def test_resources_and_reasons(self):
        self.record_two_acts()
        self.show()
        for key in "resource", "reason":
            self.browser.go(f"tab=resources&by={key}")
            self.browser.open_all("#resource-list")
            shown = self.browser.rows("#resource-list > ul > li", ".name", AMOUNT, ".title .muted")
            rows = self.json("report", *WALL, "--sort", key)["rows"]
            self.assert_sums([row[:2] for row in shown], [(row[key], row["self"]) for row in rows])
            facts = {name: text for name, _, text in shown}
            for row in self.json("report", "--view", "wait", "--sort", key)["rows"]:
                count, longest = re.findall(r"([\d,]+) waits?, longest (.*)", facts[row[key]])[0]
                self.assertAlmostEqual(int(count.replace(",", "")), row["count"], delta=1)
                self.assert_shows(longest, row["longest_ns"])
        self.browser.go("view=wall&only=resource:table_lock")
        self.assert_functions_agree(*WALL, "--resource", "table_lock")

    def test_the_longest_wait_leads_to_its_place_in_the_timeline(self):
        self.record_two_acts()
        self.show("#view=wall&tab=waits")
        rows = self.json("report", "--view", "wait", "--sort", "reason")["rows"]
        self.assert_shows(self.browser.text("#waits .length"),
                          max(row["longest_ns"] for row in rows))

        self.browser.go("view=wall&tab=waits&only=resource:table_lock")
        self.browser.click("#waits .jump")
        facts = dict(zip(self.browser.texts("#span dt"), self.browser.texts("#span dd")))
        lock = self.table_lock()
        self.assert_shows(facts["length"], lock["longest_ns"])
        self.assertEqual(facts["resource"], "table_lock")
        self.assertIn("held by", facts)
        self.assertIn(self.browser.texts("#span .chain .name")[::-1],
                      [waiter["stack"] for waiter in lock["waiters"]])

        tid = self.browser.text("#span p .muted").split()[-1]
        row = self.browser.texts("#thread-names .muted").index(tid)
        self.browser.point("#tracks canvas", 0.5, 22 * row + 11)
        self.assertEqual(self.browser.text("#tooltip .name"), "mutex")
        self.assertEqual(self.browser.text("#tooltip dd"), facts["length"])

    def test_processes_are_named_sorted_and_searched(self):
        self.record_two_acts()
        self.show("", "--with-arguments")
        self.assertEqual(self.browser.texts("#thread-names .thread .name"),
                         ["two_acts", "get_user", "get_order"])
        rows = self.json("report", *WALL, "--sort", "command")["rows"]
        self.assertLessEqual(set(self.browser.texts("#thread-names .process .name")),
                             {row["command"] for row in rows})
        self.browser.go("view=wall&order=duration&threads=awake")
        data = json.loads(exports.page_block((self.dir / "p.html").read_text(), "description"))
        children = sum(thread["name"] == "awake" for thread in data["threads"])
        self.assertEqual(self.browser.text("#thread-count"), f"{children} threads")
        durations = [amount(text) for text in self.browser.texts("#thread-names .muted")]
        self.assertEqual(durations, sorted(durations, reverse=True))
        self.browser.press("r", "End", "Enter")
        self.assert_functions_agree(*WALL, "--pid", self.parameter("pid"))

    def test_calls(self):
        self.record_two_acts()
        self.show("#tab=calls", "--with-arguments")
        self.browser.open_all("#calls")
        sets = self.json("calls")["calls"]
        self.assertEqual(self.browser.texts(".call .title > .name"),
                         [each["name"] for each in sets])
        self.assertEqual(self.browser.texts(".histogram b"),
                         [f"{bar['count']:,}" for each in sets for bar in each["histogram"]])
        slowest = [call for each in sets for call in each["slowest"]]
        for text, call in zip(self.browser.texts(".slowest .length"), slowest, strict=True):
            self.assert_shows(text, call["duration_ns"])
        self.browser.click(".slowest .jump")
        self.assertEqual(self.parameter("tid"), str(slowest[0]["tid"]))
        self.assertAlmostEqual(float(self.parameter("time").split(",")[0]),
                               slowest[0]["start_ns"] / 1e9, 9)

    def test_a_comparison(self):
        self.invent(seed=1, name="old.data")
        self.invent(seed=2, name="new.data")
        self.hotwait("diff", "old.data", "new.data", "-o", "p.html")
        result = self.json("diff", "old.data", "new.data")
        self.browser.open(self.dir / "p.html", "#search=work")
        self.browser.open_all("#changes")
        shown = self.browser.rows("#changes tbody tr", "button", ".figure", ".figure + .figure")
        rows = [row for row in result["rows"] if "work" in row["symbol"]]
        for column, field in enumerate(["old_ns", "new_ns"], 1):
            self.assert_sums([(row[0], row[column]) for row in shown],
                             [(row["symbol"], row[field]) for row in rows])
        self.assert_shows(self.browser.text("#measures td"), result["measures"][0]["old"])
        self.browser.point("#flame canvas", 0.5, 10)
        for text, field in zip(self.browser.texts("#tooltip dd")[1:], ["old_ns", "new_ns"]):
            self.assert_shows(text, sum(row[field] for row in result["rows"]))
        self.browser.press("f", "ArrowDown", "Enter")
        self.assertEqual(self.browser.evaluate('document.getElementById("zoom-chip").title'),
                         f"Clear: zoomed to {self.browser.text('#frame .name')}")

    def test_the_address_holds_the_state(self):
        self.invent()
        self.show()
        self.browser.press("2", "f", "ArrowDown", "Enter", "t", "/")
        self.browser.type("work1")
        self.browser.evaluate("document.activeElement.blur()")
        self.browser.press("s")
        look = """[location.hash, document.documentElement.dataset.theme,
                   document.getElementById("search").value,
                   document.querySelector("main").innerText]"""
        before = self.browser.evaluate(look)
        self.assertRegex(before[0], r"^#view=wait&tab=lines&search=work1&zoom=\d+&func=\d+&theme=")
        self.browser.reload()
        self.assertEqual(self.browser.evaluate(look), before)
        for key in "tab", "search", "theme", "zoom", "view":
            self.assertTrue(self.parameter(key))
            self.browser.back()
            self.assertIsNone(self.parameter(key))
        self.assertEqual(self.browser.texts("#chips button"), [])
        self.assertEqual(self.browser.evaluate('document.getElementById("search").value'), "")


class Chromium(Agreement, PageCase):
    def test_the_critical_path_visits_the_threads_that_the_command_gives(self):
        self.record_two_acts()
        page = self.export("html").decode()
        threads = json.loads(exports.page_block(page, "description"))["threads"]
        path = exports.page_tables(page)["path"]
        self.assertEqual(
            sums(zip([threads[thread]["tid"] for thread in path["thread"]], path["length"])),
            sums((step["tid"], step["duration_ns"]) for step in self.json("path")["steps"]))

    def test_each_choice_of_frames(self):
        self.record("-q", "/usr/bin/python3", "-c",
                    "import time\ndef nap(): time.sleep(1)\nnap()")
        self.show("#view=wall")
        for frames in "language", "native", "all":
            self.browser.go(f"view=wall&frames={frames}")
            self.assert_functions_agree(*WALL, "--frames", frames)
            self.assertEqual(self.browser.evaluate('document.getElementById("frames").value'),
                             frames)

    def test_the_views_of_the_heap_and_its_plot(self):
        self.record("-q", "--heap", self.program("../../examples/leak.c"))
        self.show("", "--view", "peak")
        self.assert_functions_agree("--view", "peak")
        for key, view in ("4", "allocated"), ("6", "leaked"):
            self.browser.press(key)
            self.assert_functions_agree("--view", view)
        self.browser.point("#heap canvas", 0.7, 30)
        self.assertEqual(self.browser.texts("#tooltip dt"), ["heap", "resident"])
        self.assertGreater(amount(self.browser.text("#tooltip dd")), 0)
        self.browser.press("1")
        self.assert_functions_agree()

    def test_merged_samples_still_agree(self):
        self.invent(samples=400_000)
        page = self.export("html").decode()
        description = json.loads(exports.page_block(page, "description"))
        self.assertGreater(description["sliceNs"], 0)
        (self.dir / "p.html").write_text(page)
        self.browser.open(self.dir / "p.html", "#view=wall&time=10.0001,50.0001&tid=101")
        time = ",".join(self.browser.evaluate(f'document.getElementById("range-{end}").value')
                        for end in ("from", "to"))
        self.assert_functions_agree(*WALL, "--time", time, "--tid", 101)


class Firefox(Agreement, PageCase):
    program_name = "firefox-esr"
