"""What the tests of stat, libhotwait and overhead share, on the host and in guests."""

import json

import support


def counted_flags(build=support.BUILD):
    return (f"-I{support.ROOT / 'include'}", str(build / "lib" / "libhotwait.a"))


def figures(output):
    """The "name value" lines that counted.c prints."""
    return {name: float(value) for name, value in map(str.split, output.splitlines())}


def values(holder):
    """The counters of a result, a thread, a region or a system call, by event."""
    return {counter["event"]: counter["value"] for counter in holder["counters"]}


def by_name(rows, key="name"):
    return {row[key]: row for row in rows}


def document(case, command, *words, **options):
    """The JSON of `stat` or `overhead`, kept apart from what the program prints."""
    case.hotwait(command, "--json", "-o", "result.json", *words, **options)
    return json.loads((case.dir / "result.json").read_text())


def stat(case, *words, **options):
    return document(case, "stat", *words, **options)


def need_events(case):
    if refusal := support.method_refusal("perf", case.unprivileged):
        case.skipTest(refusal)


def need_tracepoints(case, *names):
    listed = by_name(case.json("list", *names)["events"])
    if missing := [name for name in names if name not in listed]:
        case.skipTest(f"{missing[0]} cannot be opened here")
