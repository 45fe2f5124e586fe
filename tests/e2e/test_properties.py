"""What holds for any recording, tried on seeded ones, through every output."""

import json
import os
import random
import re

import exports

UNITS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}
DURATION = r"([\d.]+) (ns|us|ms|s)\b"
READERS = [["report", "--stdio"], ["report", "--summary"], ["script", "--view", "wall"], ["locks"],
           ["path"], ["diff", "hotwait.data", "hotwait.data"],
           *(["export", "--format", form] for form in ["folded", "svg", "html", *exports.TOTALS])]


class Totals(exports.InventedCase):
    def text(self, *words):
        return self.hotwait(*words, errors="replace").stdout

    def assert_shown(self, text, total):
        """Text has three figures of a time."""
        number, unit = re.search(DURATION, text).groups()
        self.assertAlmostEqual(float(number) * UNITS[unit], total, delta=0.005 * total, msg=text)

    def check_text(self, words, total, samples):
        report = self.text("report", "--stdio", "-n", "-g", "none", "--sort", "tid", *words)
        # --dso chooses rows, and the heading stays that of the whole.
        if "--dso" not in words:
            self.assert_shown(report.splitlines()[1], total)
        waits = r"\S+ +\S+ [mun]?s +" if "wait" in words else ""
        rows = re.findall(rf"^ +[\d.]+% .*?{DURATION} +[\d.]+% +{waits}([\d,]+) ", report, re.M)
        self.assertEqual(sum(int(count.replace(",", "")) for _, _, count in rows), samples)
        # A row of few samples has two figures.
        self.assertAlmostEqual(sum(float(number) * UNITS[unit] for number, unit, _ in rows), total,
                               delta=0.05 * total)

    def check_script(self, words, rows):
        """It shows what was observed, and so leaves the fillers out."""
        periods = re.findall(r"\] +[\d.]+: +(\d+) ", self.text("script", "-G", *words))
        self.assertEqual(len(periods), sum(row["samples"] for row in rows))
        self.assertEqual(sum(map(int, periods)),
                         sum(row["self"] for row in rows if row["symbol"] != "[unsampled]"))

    def check_exports(self, words, view, total):
        self.assertEqual(self.folded(*words).total(), (total + 500) // 1000)
        self.assertEqual(exports.page_total(self.export("html", *words), view), total)
        if total:
            self.assert_shown(exports.svg_frames(self.export("svg", *words))[0][1], total)
        for form, read_total in exports.TOTALS.items():
            self.assertEqual(read_total(self.export(form, *words)), total, form)

    def test_every_output_has_the_same_total(self):
        for seed in range(12):
            chance = random.Random(seed)
            self.invent(seed, chance.choice([8, 200, 2000]))
            view = ["cpu", "wait", "wall"][seed % 3]
            start = chance.uniform(0, 0.005)
            # For waits, --dso chooses rows in the table and whole stacks elsewhere.
            code = ["--dso", "invented"] if view == "cpu" else ["--pid", "100"]
            words = ["--view", view, *[[], ["--comm", "worker"], ["--tid", "100"], code][seed % 4],
                     *chance.choice([[], ["--no-inline"]]),
                     *chance.choice([[], ["--time", f"{start},{start + chance.random()}"]])]
            with self.subTest(seed=seed, words=words):
                rows = self.json("report", *words)["rows"]
                total = sum(row["self"] for row in rows)
                keys = chance.sample(["comm", "pid", "tid", "cpu", "dso", "srcline", "reason"], 2)
                self.assertEqual(self.total(*words, "--sort", ",".join(keys)), total, keys)
                if total:
                    self.check_text(words, total, sum(row["samples"] for row in rows))
                self.check_script(words, rows)
                self.check_exports(words, view, total)

    def test_the_views_add_up_to_the_thread_time_of_the_summary(self):
        for seed in range(4):
            self.invent(seed, 500)
            cpu, wait, wall = (self.total("--view", view) for view in ("cpu", "wait", "wall"))
            recording = self.json("report")["recording"]
            self.assertEqual((cpu, wait, wall),
                             (recording["running_ns"],
                              recording["runnable_ns"] + recording["blocked_ns"], cpu + wait))
            self.assert_shown(self.text("report", "--summary").splitlines()[1], wall)


class Prefixes(exports.InventedCase):
    def test_any_prefix_opens_in_every_command(self):
        chance = random.Random(1)
        self.invent(1, 20000)
        file = self.dir / "hotwait.data"
        whole, most = file.stat().st_size, self.total()
        sizes = [whole - 1, *(int(16 + whole * chance.random() ** 3) for _ in range(12)), 16]
        for size in sorted(sizes, reverse=True):
            os.truncate(file, min(size, whole - 1))
            with self.subTest(size=size):
                report = json.loads(self.hotwait("report", "--json").stdout)
                self.assertIn("incomplete-file", [each["id"] for each in report["findings"]])
                total = sum(row["self"] for row in report["rows"])
                self.assertLessEqual(total, most)
                most = total
                for words in chance.sample(READERS, 5):
                    done = self.hotwait(*words, errors="replace", status=None)
                    # These may find too little to speak of, and say so.
                    allowed = [0, 1] if words[0] in ("locks", "path", "diff") else [0]
                    self.assertIn(done.returncode, allowed, f"{words}\n{done.stderr}")
        self.assertEqual(most, 0)
