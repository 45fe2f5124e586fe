"""What the timer method must get right, on the host and in the guests."""

from support import share_tolerance


def check_tree(case):
    """A look that comes late carries all the time since the last, so shares are of samples."""
    stacks = case.folded("--weight", "samples")
    samples = stacks.under("main")
    for name, share in ("hot60", 0.6), ("hot30", 0.3), ("hot10", 0.1):
        case.assertAlmostEqual(stacks.under("main", "level20", name) / samples, share,
                               delta=1.25 * share_tolerance(share, samples))


def check_sleeper(case, record):
    """When the recorder is held up, time slips to a neighbouring wait. A bias is in every run."""
    errors = []
    for _ in range(4):
        words = record().stdout.split()
        stacks = case.folded("--view", "wall")
        slack_us = case.json("report")["recording"]["runnable_ns"] / 1000
        measured_us = {name: float(words[words.index(name) + 1]) * 1e6
                       for name in ("sleep", "pipe")}
        errors.append(max((abs(stacks.under("main", f"in_{name}") - us) - slack_us) / us
                          for name, us in measured_us.items()))
        if errors[-1] < 0.15:
            return
    case.fail(f"the waits were wrong by these shares: {errors}")
