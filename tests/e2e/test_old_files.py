"""Recordings that earlier releases made stay readable. Never record these files again."""

import support

# Of tests/programs/mutex.c, for 120 rounds, with bpf on x86-64.
FORMAT_1 = support.ROOT / "tests" / "recordings" / "format-1.data"
# Of four writes, within the regions load and parse, sampled on syscalls:sys_enter_write.
LABELLED = FORMAT_1.with_stem("format-1-labels")


class Format1(support.Case):
    def setUp(self):
        super().setUp()
        (self.dir / "hotwait.data").write_bytes(FORMAT_1.read_bytes())

    def test_it_opens_whole_with_its_totals(self):
        self.assertEqual(self.hotwait("report").stderr, "")
        self.assertNotIn("incomplete-file", self.finding_ids())
        report = self.json("report")
        known = {"capture": "bpf", "arch": "x86_64", "wall_ns": 944_158_315, "samples": 127,
                 "running_ns": 125_373_672, "runnable_ns": 2_933_181_109,
                 "blocked_ns": 703_528_482, "lost": 0, "truncated": 0}
        self.assertEqual({key: report["recording"][key] for key in known}, known)
        top = report["rows"][0]
        self.assertEqual((top["dso"], top["symbol"], top["samples"], top["self"]),
                         ("mutex", "long_holder", 109, 109_109_109))
        self.assertAlmostEqual(self.folded("--view", "wall").total(), 3_762_878, delta=100)

    def test_its_lock_has_its_waits_and_its_holder(self):
        (lock,) = self.json("locks")["locks"]
        self.assertEqual((lock["name"], lock["kind"], lock["wait_ns"], lock["threads"]),
                         ("lock", "mutex", 590_708_043, 3))
        self.assertEqual(lock["holders"][0]["stack"][-3:], ["main", "long_holder", "spin"])

    def test_its_regions_and_fields_become_labels(self):
        (self.dir / "series").mkdir()
        for path in "hotwait.data", "series/1.data", "series/2.data":
            (self.dir / path).write_bytes(LABELLED.read_bytes())
        for words, samples in ([], 1), (["--dir", "series"], 2):
            rows = self.json("report", "--sort", "region,fd,count", *words)["rows"]
            self.assertEqual({(row["region"], row["fd"], row["count"], row["samples"])
                              for row in rows},
                             {("[none]", "1", "1", samples), ("load", "1", "1", samples),
                              ("load/parse", "1", "2", samples), ("load/parse", "2", "1", samples)})

    def test_in_a_series_each_function_is_still_one(self):
        export = ["export", "--format", "folded", "--view", "wall", "--weight", "samples"]
        alone = self.hotwait(*export)
        (self.dir / "series").mkdir()
        for name in "1.data", "2.data":
            (self.dir / "series" / name).write_bytes(FORMAT_1.read_bytes())
        twice = self.hotwait(*export, "--dir", "series")
        self.assertIn("_[k]", alone.stdout)
        self.assertEqual(twice.stdout.count("\n"), alone.stdout.count("\n"))
