"""Generates a program whose heap is known by construction, and scores the three heap views.

Each site has a way to allocate, a size, a count and a fate. The program allocates them all, takes
one large block so that the peak is beyond doubt, and frees what is not to leak.
"""

import json
import math
import subprocess
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from .verdict import Score

VIEWS = ("allocated", "peak", "leaked")
# The longest sampling interval of a site that is not thinned, as none here is.
INTERVAL = 512 * 1024
FORMS = ("malloc({size})", "calloc(1, {size})", "realloc(NULL, {size})", "memalign(64, {size})")
# Freed at once, after the peak, after the peak by another thread, or never.
FATES = ("brief", "held", "handed", "leaked")

PRELUDE = """#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
static void *volatile latest;
static void *in_thread(void *run) { ((void (*)(void))run)(); return NULL; }
static void apart(void (*run)(void))
{ pthread_t other; pthread_create(&other, NULL, in_thread, run); pthread_join(other, NULL); }
"""


@dataclass(frozen=True)
class Site:
    name: str
    form: str
    size: int
    count: int
    fate: str

    def bytes_in(self, view: str) -> int:
        is_in_view = {"allocated": True, "peak": self.fate != "brief",
                      "leaked": self.fate == "leaked"}[view]
        return self.size * self.count * is_in_view

    def emit(self) -> str:
        loop = f"for (int i = 0; i < {self.count}; i++)"
        keep = "free(latest);" if self.fate == "brief" else f"{self.name}_blocks[i] = latest;"
        return (f"void *{self.name}_blocks[{self.count}];\n"
                f"__attribute__((noinline)) void {self.name}(void)\n"
                f"{{ {loop} {{ latest = {self.form.format(size=self.size)}; {keep} }} }}\n"
                f"void {self.name}_free(void) {{ {loop} free({self.name}_blocks[i]); }}\n")


def generate_sites(seed: int) -> list[Site]:
    random = Random(f"heap {seed}")
    sites = []
    for number in range(random.randint(4, 10)):
        size, total = int(2 ** random.uniform(4, 21)), 2 ** random.uniform(21, 25)
        sites.append(Site(f"site_{number}", random.choice(FORMS), size,
                          min(math.ceil(total / size), 100_000), random.choice(FATES)))
    return [*sites, Site("site_summit", FORMS[0], 64 << 20, 1, "held")]


def emit_sites(sites: list[Site]) -> str:
    calls = [f"apart({site.name});" if site.fate == "handed" else f"{site.name}();"
             for site in sites]
    calls += [f"{site.name}_free();" for site in sites[::-1] if site.fate in ("held", "handed")]
    return PRELUDE + "".join(site.emit() for site in sites) + \
        f"int main(void) {{ {' '.join(calls)} return 0; }}\n"


def score_view(sites: list[Site], view: str, report: dict[str, Any], score: Score) -> None:
    rows = {row["symbol"]: row for row in report["rows"]}
    for site in sites:
        truth = site.bytes_in(view)
        row = rows.get(site.name, {"self": 0})
        # Six standard deviations, and room for the skew of a few samples.
        allowed = 6 * math.sqrt(truth * INTERVAL) + 3 * INTERVAL
        is_exact = not truth or site.size >= INTERVAL
        is_right = abs(row["self"] - truth) <= (0 if is_exact else allowed)
        score.judge("heap site", f"{site.name} has {row['self']:,} bytes {view}",
                    None if is_right else f"it has {truth:,}")
        if row.get("margin"):
            score.tally("intervals held", abs(row["self"] - truth) <= row["margin"], 1)


def score_heap(sites: list[Site], hotwait: Path, recording: Path, is_static: bool) -> Score:
    score = Score()
    for view in VIEWS:
        report = json.loads(subprocess.run(
            [hotwait, "report", "--json", "--force", "--view", view, "--sort", "symbol", "-i",
             recording], check=True, capture_output=True, text=True).stdout)
        is_declined = any(finding["id"] == "heap-not-seen" for finding in report["findings"])
        if is_declined and is_static:
            score.declined("heap site")
        else:
            score_view(sites, view, report, score)
    return score
