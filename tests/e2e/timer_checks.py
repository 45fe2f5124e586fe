"""What the timer method must get right, on the host and in the guests."""

from support import share_tolerance

TRANSFERS = "pipe", "socket", "receive", "sendfile", "splice", "copy", "getrandom", "zero"


def check_tree(case):
    """A sample after missed ticks carries their time too, so shares are of samples."""
    stacks = case.folded("--weight", "samples")
    samples = stacks.under("main")
    case.assertGreater(samples, 10)
    for name, share in ("hot60", 0.6), ("hot30", 0.3), ("hot10", 0.1):
        case.assertAlmostEqual(stacks.under("main", "level20", name) / samples, share,
                               delta=1.25 * share_tolerance(share, samples))


def check_sleeper(case, record, rounds=25):
    """No wait gets another's time. What a held-up recorder misses, it says that it missed."""
    words = record().stdout.split()
    measured_us = {name: float(value) * 1e6 for name, value in zip(words[::2], words[1::2])}
    # A round takes 20 ms. The rest is the disk, and the load that the program itself met.
    slack_us = sum(measured_us.values()) - rounds * 20000
    stacks = case.folded("--view", "wall")
    for name in "sleep", "pipe":
        shown_us, true_us = stacks.under("main", f"in_{name}"), measured_us[name]
        case.assertLess(shown_us, 1.15 * true_us + slack_us, name)
        case.assertGreater(shown_us + stacks.under("[unsampled]"), 0.85 * true_us - slack_us, name)
        case.assertGreater(shown_us, 0.5 * true_us - slack_us, name)


def check_undisturbed(case, what, milliseconds, *more):
    done = case.record("-q", case.program("undisturbed.c"), what, milliseconds, *more)
    case.assertEqual(done.stdout.split()[1], "0", f"of {done.stdout.split()[0]}")
