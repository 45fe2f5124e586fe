"""Public perf.data files from other people's machines, against the counts that perf gives."""

import collections
import json
import os
import re
import unittest
from pathlib import Path

import support

FOLDER = Path(os.environ.get("HOTWAIT_PERF_DATA", support.ROOT.parent / "shared" / "perf-data"))


def our_object_name(name):
    """The expected counts name modules by their files, and JIT code by its map."""
    if re.fullmatch(r"perf-\d+\.map", name):
        return "[JIT]"
    return f"[{name.removesuffix('.ko')}]" if name.endswith(".ko") else name


def counts_by(rows, key):
    counts = collections.Counter()
    for row in rows:
        counts[row[key]] += row["samples"]
    return dict(+counts)


@unittest.skipUnless((FOLDER / "expected.json").exists(),
                     "set HOTWAIT_PERF_DATA to a folder of perf.data files with expected.json")
class PublicFiles(support.Case):
    maxDiff = None

    def report(self, name, keys):
        return self.hotwait("report", "--json", "-f", "-i", FOLDER / name, "--sort", keys)

    def test_counts(self):
        for name, expected in json.loads((FOLDER / "expected.json").read_text()).items():
            with self.subTest(name):
                done = self.report(name, "event,comm,dso")
                rows = json.loads(done.stdout)["rows"]
                self.assertEqual(sum(row["samples"] for row in rows), expected["samples"])
                if "by_event" in expected:
                    self.assertEqual(counts_by(rows, "event"), expected["by_event"])
                    self.assertEqual(counts_by(rows, "comm"), expected["by_comm"])
                    self.assertEqual(counts_by(rows, "dso"), {
                        our_object_name(dso): n for dso, n in expected["by_dso"].items()})
                ends_in_text = name == "sleep.compressed2.pipe.data"
                self.assertEqual("at byte" in done.stderr, ends_in_text, done.stderr)

    def test_nothing_is_named_from_this_machine(self):
        for name in "perf.data.callgraph-3.8", "perf.data.lost_samples-4.4", "sleep.data":
            rows = json.loads(self.report(name, "event,symbol").stdout)["rows"]
            self.assertTrue(rows)
            for row in rows:
                self.assertRegex(row["symbol"], r"0x[0-9a-f]+|^\[", name)
