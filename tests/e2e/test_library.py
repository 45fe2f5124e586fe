"""libhotwait: its counters, its regions under stat and record, and the examples."""

import csv
import shutil

import support
from counting import by_name, counted_flags, figures, need_events, stat, values
from support import BUILD, Case, program


def counted():
    return program("counted.c", *counted_flags())


class Grouping(Case):
    def test_a_group_leaves_the_watchdog_its_counter(self):
        pmu = program("watchdog_pmu.c", "-shared", "-fPIC")
        done = self.run_command("env", f"LD_PRELOAD={pmu}", counted(), "open",
                                "instructions,branches,branch-misses,cache-misses", status=None)
        self.assertEqual(done.stdout.splitlines()[:2], ["group of 3", "group of 1"], done.stderr)


class Counters(Case):
    def setUp(self):
        super().setUp()
        need_events(self)

    def figures(self, *words):
        return figures(self.run_command(counted(), *words).stdout)

    def test_touching_n_pages_is_n_faults_and_nothing_is_none(self):
        seen = self.figures("faults", 777)
        self.assertEqual((seen["empty"], seen["touched"]), (0, 777))
        self.assertGreaterEqual(seen["raw"], 777)
        self.assertGreaterEqual(seen["switches"], 4)

    def test_it_says_whether_the_kernel_was_left_out(self):
        limit = self.json("list", "page-faults")["events"][0]["limit"]
        self.assertEqual(self.figures("faults", 1)["user_only"], limit is not None)

    def test_a_tiny_function_gets_a_stable_figure(self):
        self.assertEqual(self.figures("measure"),
                         {"status": 0, "per_call": 2, "low": 2, "high": 2, "stable": 1})

    def test_misuse_and_want_of_memory_are_failures_not_crashes(self):
        seen = self.figures("misuse")
        self.assertEqual(seen, dict.fromkeys(seen, 1))
        self.assertIn("no_memory", seen)

    def test_another_thread_never_gets_its_own_count_instead(self):
        self.assertEqual(self.figures("other-thread"), {"other_thread": 1})

    def test_a_failure_names_its_cause(self):
        self.assertIn("did you mean page-faults?",
                      self.run_command(counted(), "open", "page-fault", status=3).stderr)
        self.assertIn("always count 0",
                      self.run_command(counted(), "open", "migrations:u", status=3).stderr)

    def test_regions_count_their_own_work_in_every_thread_and_process(self):
        regions = by_name(stat(self, counted(), "region-faults", 50)["regions"])
        seen = {name: (row["calls"], values(row)["page-faults"]) for name, row in regions.items()}
        self.assertEqual(seen, {"empty": (1, 0), "outer": (3, 450), "outer/inner": (3, 300),
                                "child": (1, 0)})

    def test_regions_never_read_a_file_that_took_their_descriptor(self):
        done = self.hotwait("stat", "-e", "page-faults", counted(), "region-closing")
        self.assertEqual(figures(done.stdout), {"offset": 0})
        self.assertIn("after", done.stderr)

    def test_regions_are_means_over_repeats(self):
        result = stat(self, "-r", 3, "-e", "minor-faults", counted(), "region-faults", 10)
        outer = by_name(result["regions"])["outer"]
        self.assertEqual(outer["calls"], 3)
        self.assertAlmostEqual(values(outer)["minor-faults"], 90)


class CountersUnprivileged(Counters):
    unprivileged = True


class Regions(Case):
    def test_odd_names_and_nesting_do_no_harm(self):
        done = self.hotwait("stat", counted(), "region-oddities")
        self.assertNotIn("\033", done.stderr)
        for words in ("8 regions were left out", "named no open region", "left open"):
            self.assertIn(words, done.stderr)
        regions = by_name(stat(self, counted(), "region-oddities")["regions"])
        self.assertEqual(regions['a,"b"\033[2J\n/left open']["calls"], 1)
        self.assertIsNone(regions["unfinished"]["time_ns"])

    def test_separated_values_name_the_region_first(self):
        lines = self.hotwait("stat", "-x,", counted(), "region-faults", 1).stderr.splitlines()
        self.assertIn(["region:outer/inner", "3", "", "calls"],
                      [row[:4] for row in csv.reader(lines)])

    def test_regions_follow_the_last_interval(self):
        lines = self.hotwait("stat", "-x,", "-I", 1000, counted(), "region-faults", 1).stderr
        self.assertIn(["region:outer/inner", "3", "", "calls"],
                      [row[1:5] for row in csv.reader(lines.splitlines())])

    def test_a_stale_variable_leaves_the_file_that_it_names_alone(self):
        bystander = self.dir / "bystander"
        bystander.write_text("mine")
        self.run_command(counted(), "region-faults", 1, env={"HOTWAIT_REGIONS": str(bystander)})
        self.assertEqual(bystander.read_text(), "mine")


class RecordedRegions(Case):
    method = "perf"

    def test_samples_and_waits_fall_in_their_regions(self):
        self.record("-q", counted(), "region-time", 300)
        rows = self.json("report", "--sort", "region,symbol")["rows"]
        for symbol, region in (("spin_inside", "work/spin"), ("spin_outside", "[none]")):
            samples = {row["region"]: row["samples"] for row in rows if row["symbol"] == symbol}
            self.assertGreater(samples[region], 0.9 * sum(samples.values()), samples)
        self.assertGreater(self.folded("--region", "spin").under("spin_inside"), 0)
        self.assertGreater(self.folded("--view", "wait", "--region", "nap").total(), 80_000)


class RecordedRegionsBpf(RecordedRegions):
    method = "bpf"


class Linking(Case):
    def test_the_static_library_defines_only_its_own_names(self):
        support.require("nm")
        listing = self.run_command("nm", "-g", "--defined-only", "-j", BUILD / "lib/libhotwait.a")
        names = {line for line in listing.stdout.split() if not line.endswith(":")}
        self.assertIn("hotwait_counters_open", names)
        self.assertEqual({name for name in names if not name.startswith("hotwait_")}, set())
        script = (support.ROOT / "lib" / "hotwait.map").read_text()
        self.assertEqual({name for name in names if f"{name};" not in script}, set())

    def test_cpp_uses_the_shared_library(self):
        need_events(self)
        folder = BUILD / "lib"
        scoped = program("scoped_region.cpp", f"-I{support.ROOT / 'include'}", "-Wall", "-Wextra",
                         "-Werror", f"-L{folder}", "-lhotwait", f"-Wl,-rpath,{folder}")
        self.assertEqual(stat(self, scoped)["regions"][0]["name"], "scope")


class Examples(Case):
    def example(self, name):
        return shutil.copy(BUILD / "examples" / name, self.dir)

    def test_the_cost_of_a_read(self):
        need_events(self)
        lines = self.run_command(self.example("read_cost")).stdout.splitlines()[1:]
        rows = {line.split()[0]: line.split()[1:] for line in lines}
        self.assertGreater(float(rows["task-clock"][1]), 0)
        self.assertEqual(float(rows["page-faults"][1]), 0)
        self.assertIn("dTLB-load-misses", rows)

    def test_the_regions(self):
        regions = stat(self, self.example("regions"))["regions"]
        self.assertEqual([(row["name"], row["calls"]) for row in regions],
                         [("round", 3), ("round/fill", 3), ("round/sort", 3)])
