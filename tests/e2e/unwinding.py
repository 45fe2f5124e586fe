"""What the stacks of tests/programs/unwinding.c must be, on any architecture."""

CALLERS = {
    "short_calls": {"main"},
    "callbacks": {"main"},
    "signals": {"main"},
    "blocked": {"main"},
    "nap": {"blocked"},
    "sort": {"callbacks"},
    "in_handler": {"handler"},
    "in_info_handler": {"info_handler"},
    "in_thread": {"thread_main"},
    "variable_frame": {"short_calls"},
    "leaf": {"tiny"},
    "tiny": {"variable_frame", "compare", "in_handler", "in_info_handler", "in_thread",
             "in_context"},
}
SCENES = "short_calls", "callbacks", "in_handler", "in_info_handler", "in_thread", "in_context"


def check(case, stacks, waits, proves_alloca=True):
    """Both are folded stacks: of running time by samples, and of waiting time."""
    cut = {stack: count for stack, count in stacks.items() if "[truncated]" in stack}
    case.assertGreaterEqual(stacks.whole_share(), 0.99, {stack[2:5] for stack in cut})
    for scene in SCENES:
        case.assertGreater(stacks.under(scene), 10, scene)
    for stack in stacks.keys() - cut.keys():
        for caller, callee in zip(stack, stack[1:]):
            case.assertIn(caller, CALLERS.get(callee, {caller}), stack)
        if "in_handler" in stack or "in_info_handler" in stack:
            case.assertIn("signals", stack)
    naps = [stack for stack in waits if "nap" in stack or "blocked" in stack]
    whole, truncated = waits.under("main", "blocked", "nap"), waits.under("nap", "[truncated]")
    case.assertGreater(whole if proves_alloca else whole + truncated, 0, naps)
    case.assertEqual(whole + (0 if proves_alloca else truncated), waits.under("nap"), naps)
