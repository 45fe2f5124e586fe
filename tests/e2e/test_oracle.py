"""No categorical claim is wrong on a few generated programs. `make oracle` tries hundreds."""

import functools
import tempfile
from pathlib import Path

from oracle.toolchain import TOOLS
from oracle.trial import Bench
from support import Case, hotwait_path, require, scratch

# Between them, both compilers and both C libraries, with and without frame pointers.
SEEDS = (0, 3, 5, 14)
FATAL = ("stack:", "reason:", "holder:", "finding:", "heap site:", "the run failed:")


@functools.cache
def bench():
    return Bench.create(Path(tempfile.mkdtemp(dir=scratch())), hotwait_path())


class Bpf(Case):
    method = "bpf"

    def test_no_stack_reason_holder_or_finding_is_wrong(self):
        require(*TOOLS)
        for seed in SEEDS:
            with self.subTest(replay=f"make oracle SEEDS={seed} METHODS={self.method}"):
                score = bench().try_seed(seed, [self.method])[self.method]
                self.assertEqual([fault for fault in score.faults if fault.startswith(FATAL)], [])
                self.assertGreater(score.counts["stack", "right"], 0)
