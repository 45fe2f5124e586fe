"""What the tests of --heap share."""

import math
import subprocess

from support import Case, program

MIB = 1 << 20
INTERVAL = 512 * 1024
# What tests/programs/heap.c leaves of each form, in MiB.
FORMS = {"by_malloc": 1, "by_calloc": 2, "by_realloc": 3, "by_posix_memalign": 4,
         "by_aligned_alloc": 5, "by_memalign": 6, "by_mmap": 7, "by_mremap": 8}


class HeapCase(Case):
    def heap(self, *words, **options):
        return self.record("--heap", "-q", *words, **options)

    def start_heap(self, *words):
        """Returns once the program waits for its input."""
        recorder = self.start(*self.record_words("--heap", "-q", *words), stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.assertEqual(recorder.stdout.readline(), "ready\n")
        return recorder

    def sites(self, view):
        """The MiB under each function whose name starts with by_."""
        stacks = self.folded("--view", view)
        names = {name for stack in stacks for name in stack if name.startswith("by_")}
        return {name: stacks.under(name) / MIB for name in names}

    def assert_estimate(self, estimate, truth):
        self.assertAlmostEqual(estimate, truth, delta=5 * math.sqrt(truth * INTERVAL))

    def check_forms(self, binary):
        self.heap(binary, "forms")
        self.assertEqual(self.sites("leaked"), FORMS)
        self.assertEqual(self.sites("allocated"),
                         {**FORMS, "by_realloc": 4, "by_mmap": 9, "by_mremap": 9})
        self.assertEqual(self.sites("peak"),
                         {name: size for name, size in FORMS.items() if name != "by_mremap"})
        peak = self.folded("--view", "peak")
        self.assertEqual(peak.at("briefly"), 50 * MIB)
        self.assertEqual(peak.under("[truncated]"), 0)

    def check_operators(self, *flags):
        self.assertEqual(self.heap(program("heap_new.cpp", *flags)).stdout, "caught\n")
        left = {"by_new": 1, "by_array": 2, "by_aligned": 3, "by_nothrow": 4}
        self.assertEqual(self.sites("leaked"), left)
        self.assertEqual(self.sites("allocated"), {name: 2 * size for name, size in left.items()})

    def check_sandbox(self, mode):
        self.assertIn("entered a sandbox", self.heap(program("heap_hazard.c"), mode).stderr)
        self.assertEqual(self.sites("leaked"), {"by_parent": 1})
        self.assertGreaterEqual(self.sites("allocated")["by_child"], 5)
        self.assertIn("heap-not-seen", self.finding_ids())
