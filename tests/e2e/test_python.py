"""The system's CPython in its own terms. tests/extra has the other versions."""

import support
from python_checks import PythonChecks


class EveryMethod(PythonChecks):
    def test_running_time_is_in_the_function_that_computes(self):
        self.check_shares()

    def test_the_gil_is_a_lock_with_holders(self):
        self.check_gil()


class Perf(EveryMethod, support.Case):
    method = "perf"
    unprivileged = True


class Timer(EveryMethod, support.Case):
    method = "timer"
    unprivileged = True


class Bpf(EveryMethod, support.Case):
    method = "bpf"

    def test_a_lock_is_contention_and_a_queue_is_not(self):
        self.check_locks()

    def test_coroutines_callbacks_and_children(self):
        self.check_calls()

    def test_frames_chooses_between_the_two_stacks(self):
        self.profile("hog")
        evaluator = "_PyEval_EvalFrameDefault"
        shown, native, both = (self.folded(*words) for words in
                               ((), ("--frames", "native"), ("--frames", "all")))
        self.assertEqual(shown.under("spin", evaluator), 0)
        self.assertEqual(native.under("spin"), 0)
        self.assertGreater(native.under("_start", evaluator), 0)
        self.assertGreater(shown.under("spin"), 0)
        self.assertAlmostEqual(both.under("spin", evaluator), shown.under("spin"), delta=len(both))
        self.assertAlmostEqual(native.total(), shown.total(), delta=len(both))

    def test_annotate_shows_the_source(self):
        self.profile("hog")
        self.assertIn("the hot line", self.hotwait("annotate", "spin").stdout)
        self.assertIn(" 0 spin ([python])", self.hotwait("script").stdout)

    def test_an_export_withholds_the_arguments(self):
        self.record("-q", self.python, "-S", self.script(), "hog")
        words = ("export", "--format", "speedscope")
        self.assertIn("timed.py hog", self.hotwait(*words, "--with-arguments").stdout)
        self.assertNotIn("timed.py hog", self.hotwait(*words).stdout)
