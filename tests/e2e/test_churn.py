"""Threads and processes that come faster than the recorder is woken for them."""

import support


class Checks:
    def test_every_process_is_counted_among_many_threads(self):
        churn = self.program("churn.c")
        # Samples without copies of the stack are small, so that no ring fills.
        self.record("-q", "--call-graph", "fp", "sh", "-c",
                    f"{churn} threads 1000 & {churn} execs 50; wait")
        summary = self.json("report", "--summary")
        self.assertEqual(summary["recording"]["lost"], 0)
        counts = {row["command"]: row["processes"] for row in summary["commands"]}
        self.assertEqual(counts["true"], 50)

    def test_every_sampled_address_of_short_processes_has_its_file(self):
        self.record("-q", "-F", 4000, self.program("churn.c"), "execs", 150)
        rows = self.json("report", "--no-children", "--sort", "comm,dso")["rows"]
        objects = {row["dso"] for row in rows if row["comm"] == "true"}
        self.assertTrue(any(name.startswith("ld-") for name in objects), objects)
        self.assertNotIn("[unknown]", objects)


class UnderBpf(Checks, support.Case):
    method = "bpf"


class UnderPerf(Checks, support.Case):
    method = "perf"
