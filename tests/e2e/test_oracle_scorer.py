"""The oracle's scorer accepts honest claims, and no doctored one."""

import unittest

from oracle import example
from oracle.emit import emit
from oracle.evidence import Evidence
from oracle.generate import generate
from oracle.outputs import parse
from oracle.plan import Op
from oracle.score import score_run
from oracle.steps import TYPES
from oracle.trial import METHODS
from oracle.verdict import KINDS

HOG_OWES = '"tid": 101, "wait_ns": 530000000'
BRIEF_OWES = '"tid": 102, "wait_ns": 20000000'
# The kind of claim, the answer that holds it, its honest text, and a lie to put in its place.
LIES = [
    ("thread total", "report", '"self": 280000000', '"self": 500000000'),
    ("thread total", "report", '"self": 280000000', '"self": 200000000'),
    ("thread total", "report", '"running_ns": 200000000', '"running_ns": 250000000'),
    ("thread total", "report", '"tid": 101', '"tid": 555'),
    ("stack", "script", "\t1000 hog+0x1 (/program)\n", ""),
    ("stack", "script", "hog+", "brief+"),
    ("stack", "script", "render+", "parse+"),
    ("stack", "script", "long_hold+0x1 (/program)", "long_hold (/program)\n\t1 stale (/libc.so)"),
    ("stack", "script", "pthread_mutex_lock+", "sem_wait+"),
    ("stack", "script", "usleep+0x1 (/program)", "usleep+0x1 (/usr/bin/hotwait)"),
    ("stack", "script", "hog+0x1 (/program)", "first (/program)\n\t0 [truncated] ([unseen])"),
    ("reason", "script", "offcpu-time: mutex", "offcpu-time: condition variable"),
    ("reason", "script", "offcpu-time: sleep", "offcpu-time: kernel lock"),
    ("time in a stack", "script", " 20000000 offcpu", " 90000000 offcpu"),
    ("table row", "table", "50 ms    25.0%  [.] render", "200 ms    25.0%  [.] render"),
    ("table row", "table", "[.] parse", "[.] nap"),
    ("table row", "table", "[.] parse", "[k] schedule"),
    ("table row", "report", '"running", "symbol": "any"', '"running", "symbol": "[kernel]"'),
    ("summary row", "summary", "500 ms, 3", "700 ms, 3"),
    ("summary row", "summary", "3 threads", "4 threads"),
    ("summary row", "summary", "blocked 880", "blocked 700"),
    ("summary row", "summary", "280 ms   32%   sleep", "380 ms   32%   sleep"),
    ("summary row", "summary", "280 ms   32%   sleep", "180 ms   32%   sleep"),
    ("summary row", "summary", "32%   sleep", "32%   pipe "),
    ("summary row", "summary", "parse    program.c:13", "parse    program.c:14"),
    ("summary row", "summary", "BLOCKED", "IN THE KERNEL\n 180 ms  90% ±4  page faults\n\nBLOCKED"),
    ("lock", "locks", '"kind": "mutex"', '"kind": "rwlock"'),
    ("lock", "locks", '"kind": "mutex"', '"kind": "futex"'),
    ("lock", "locks", '"wait_ns": 550000000', '"wait_ns": 290000000'),
    ("lock", "locks", '["first", "lock"]', '["hog", "lock"]'),
    ("lock", "locks", '"threads": 2', '"threads": 3'),
    ("lock", "locks", '"longest_ns": 290000000', '"longest_ns": 550000000'),
    ("holder", "locks", BRIEF_OWES, '"tid": 102, "wait_ns": 290000000'),
    ("holder", "locks", HOG_OWES, '"tid": 101, "wait_ns": 260000000'),
    ("holder", "locks", BRIEF_OWES, '"tid": 100, "wait_ns": 20000000'),
    ("holder", "locks", '["brief", "short_hold"]', '["brief", "nap"]'),
    ("holder", "locks", '"activity": "sleep"', '"activity": "pipe"'),
    ("holder", "locks", '"activity": "sleep"', '"activity": "running"'),
    ("holder", "summary", "held by long_hold", "held by short_hold"),
    ("holder", "summary", "held by long_hold", "held by parse"),
    ("holder", "summary", "program.c:11", "program.c:11, held by parse"),
    ("holder", "report", "while long_hold", "while short_hold"),
    ("finding", "report", "waited 550 ms", "waited 290 ms"),
    ("finding", "report", "mutex_0 while", "mutex_0 in lock and nap while"),
    ("finding", "report", 'lock-contention", "text": "', 'mostly-waiting", "text": "(pipe) '),
    ("finding", "report", "2 threads", "3 threads"),
    ("finding", "report", "the mutex", "the rwlock"),
    *(("finding", "report", "lock-contention", other)
      for other in ("cpu-starved", "startup-dominates", "too-few-samples", "truncated-stacks",
                    "unsampled-time", "jit-unnamed")),
    ("system call", "resources", '"futex"', '"read"'),
    ("resource", "resources", '"mutex_0"', '"pipe from program"'),
    ("path step", "path", '"state": "blocked", "reason": "sleep"',
     '"state": "running", "reason": null'),
    ("path step", "path", '"reason": "sleep"', '"reason": "pipe"'),
    ("path step", "path", '"function": "parse"', '"function": "long_hold"'),
    ("path step", "path", '"tid": 101', '"tid": 102'),
]
# What hotwait may say instead when it does not know.
ADMISSIONS = [
    ("stack", "script", "hog+0x1 (/program)", "[truncated] ([unseen])"),
    ("reason", "script", "offcpu-time: mutex", "offcpu-time: futex"),
    ("holder", "locks", HOG_OWES, '"tid": null, "wait_ns": 530000000'),
    ("holder", "locks", '["hog", "long_hold"]', "null"),
    ("path step", "path", '"approximate": false', '"approximate": true'),
]


class Scorer(unittest.TestCase):
    def score(self, method, answer="table", honest="", changed=""):
        answers = example.answers()
        self.assertIn(honest, answers[answer])
        answers[answer] = answers[answer].replace(honest, changed)
        return score_run(Evidence(example.truth(), parse(answers), method, None))

    def test_honest_claims_of_each_kind_are_right(self):
        for method in METHODS:
            score = self.score(method)
            self.assertEqual(score.faults, [])
            self.assertEqual({key for key, count in score.counts.items() if count},
                             {(kind, "right") for kind in KINDS
                              if kind not in ("calls", "heap site")})
            self.assertEqual(score.share("time declined"), (0, 1_080_000_000))

    def test_doctored_claims_are_wrong(self):
        for kind, *change in LIES:
            for method in METHODS:
                with self.subTest(change=change, method=method):
                    self.assertGreater(self.score(method, *change).counts[kind, "wrong"], 0)

    def test_what_is_said_to_be_unknown_is_declined(self):
        for kind, *change in ADMISSIONS:
            with self.subTest(change=change):
                score = self.score("bpf", *change)
                self.assertEqual(score.faults, [])
                self.assertGreater(score.counts[kind, "declined"], 0)

    def test_a_truncated_stack_declines_its_time(self):
        score = self.score("bpf", *ADMISSIONS[0][1:])
        self.assertEqual(score.share("time declined"), (280_000_000, 1_080_000_000))

    def test_an_interval_beside_the_truth_is_a_miss(self):
        self.assertEqual(self.score("bpf").share("intervals held"), (4, 4))
        score = self.score("bpf", "table", "75.0% ±6", "73.0% ±1")
        self.assertEqual(score.share("intervals held"), (3, 4))

    def test_a_path_may_go_only_to_a_thread_that_was_woken(self):
        # Both threads were asleep there, as this path says, but the first did not wake the second.
        answers = parse(example.answers())
        first, second, _ = answers.path["steps"]
        first.update(tid=example.BRIEF, function="nap", duration_ns=15_000_000)
        second.update(tid=example.HOG, function="long_hold", start_ns=15_000_000)
        answers.path["steps"] = [first, second]
        fault, = score_run(Evidence(example.truth(), answers, "bpf", None)).faults
        self.assertIn("did not wake it", fault)


class Generator(unittest.TestCase):
    def test_a_seed_gives_one_program(self):
        self.assertEqual(emit(generate(7)), emit(generate(7)))
        self.assertNotEqual(emit(generate(7)), emit(generate(8)))

    def test_a_few_seeds_use_every_step_and_every_resource(self):
        plans = [generate(seed) for seed in range(24)]
        self.assertEqual({function.op for plan in plans for function in plan.functions}, set(Op))
        self.assertEqual(
            {(each.kind, each.is_shared) for plan in plans for each in plan.resources},
            {(kind, is_shared) for kind in TYPES for is_shared in (False, True)}
            | {("pipe", True), ("socket", True)})
