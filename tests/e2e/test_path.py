"""The critical path, through programs whose order of events is forced rather than timed."""

import itertools

import support

# The long branch goes on until the short one is gone, however slow the machine makes that.
MAKEFILE = """\
linked: short long
\texec {nap} link 100
short:
\techo $$$$ >short.pid; exec {nap} short 50
generated:
\tuntil test -s short.pid && ! kill -0 $$(cat short.pid); do sleep 0.02; done; \
exec {nap} generate 200
long: generated
\texec {nap} compile 200
"""


class Checks:
    def steps(self):
        path = self.json("path")
        steps = path["steps"]
        for step, later in itertools.pairwise(steps):
            self.assertEqual(step["start_ns"] + step["duration_ns"], later["start_ns"])
        self.assertEqual(sum(step["duration_ns"] for step in steps), path["wall_ns"])
        return steps

    def assert_naps(self, steps, **naps):
        """That the path holds these naps whole and in this order, and not the short one."""
        on_path = [step for step in steps if step["comm"] in (*naps, "short")]
        order = [name for name, _ in itertools.groupby(step["comm"] for step in on_path)]
        self.assertEqual(order, list(naps), steps)
        for name, ms in naps.items():
            taken_ns = sum(step["duration_ns"] for step in on_path if step["comm"] == name)
            self.assertGreater(taken_ns / 1e6, 0.9 * ms, steps)

    def test_make_is_as_slow_as_its_long_branch(self):
        support.require("make")
        (self.dir / "Makefile").write_text(MAKEFILE.format(nap=self.program("nap.c")))
        self.record("-q", "env", "-u", "MAKEFLAGS", "make", "-j2")
        steps = self.steps()
        self.assert_naps(steps, generate=200, compile=200, link=100)
        self.assertEqual(steps[-1]["command"], "make -j2")

    def test_a_consumer_is_as_slow_as_its_producer(self):
        self.record("-q", self.program("nap.c"))
        self.assert_naps(self.steps(), producer=300, consumer=100)


class Bpf(Checks, support.Case):
    method = "bpf"


class Perf(Checks, support.Case):
    method = "perf"
    unprivileged = True
