"""Makes inputs that would take too long to record or to compile."""

import struct
from pathlib import Path

from measure import Unmeasurable, run

# From perf_event_open(2), and the bits of sample_type that come before and after the time.
RECORD_SAMPLE, RECORD_FIRST_OF_PERF = 9, 64
SAMPLE_TIME = 1 << 2
BEFORE_TIME_IN_SAMPLE = 1 << 16 | 1 << 0 | 1 << 1
AFTER_TIME_IN_TRAILER = 1 << 16 | 1 << 6 | 1 << 7 | 1 << 9


def time_words(data: bytearray, sample_type: int) -> list[int]:
    """Which 8-byte words of these records hold a time. Those that describe the start have none."""
    before = (sample_type & BEFORE_TIME_IN_SAMPLE).bit_count()
    after = (sample_type & AFTER_TIME_IN_TRAILER).bit_count()
    words, found, at = memoryview(data).cast("Q"), [], 0
    while at < len(words):
        kind, _, size = struct.unpack_from("IHH", data, 8 * at)
        word = at + 1 + before if kind == RECORD_SAMPLE else at + size // 8 - 1 - after
        if kind < RECORD_FIRST_OF_PERF and words[word]:
            found.append(word)
        at += size // 8
    return found


def replay_perf_file(source: str, times: int, output: str) -> None:
    """Writes a perf.data in which the same run happens again and again: no stack is new."""
    whole = Path(source).read_bytes()
    attrs, _, start, size = struct.unpack_from("4Q", whole, 24)
    sample_type, = struct.unpack_from("Q", whole, attrs + 24)
    if not sample_type & SAMPLE_TIME or size % 8:
        raise Unmeasurable(f"the records of {source} cannot be moved in time")
    head, data = bytearray(whole[:start]), bytearray(whole[start:start + size])
    struct.pack_into("Q", head, 48, size * times)
    # The data is followed by the offset and size of each feature in the header's bitmap.
    tail = bytearray(whole[start + size:])
    for at in range(0, 16 * int.from_bytes(whole[72:104], "little").bit_count(), 16):
        struct.pack_into("Q", tail, at, struct.unpack_from("Q", tail, at)[0] + size * (times - 1))

    words, places = memoryview(data).cast("Q"), time_words(data, sample_type)
    length_ns = max(words[at] for at in places) - min(words[at] for at in places) + 1
    with open(output, "wb") as file:
        file.write(head)
        for _ in range(times):
            file.write(data)
            for at in places:
                words[at] += length_ns
        file.write(tail)


UNIT_FUNCTIONS = 300
UNIT_FUNCTION = """
struct state{n} {{ unsigned long sum, count, low, high; }};
static inline void note{n}(struct state{n} *state, unsigned long value)
{{
    state->sum += mix(value + {n});
    state->low = value < state->low ? value : state->low;
    state->high ^= mix(state->sum) >> {n} % 32;
    state->count++;
}}
static __attribute__((noipa)) unsigned long step{n}(unsigned long seed, long rounds)
{{
    struct state{n} state = {{ seed, 0, ~seed, 0 }};
    while (rounds-- > 0)
        note{n}(&state, mix(state.sum));
    return state.sum + state.count + state.low + state.high;
}}
"""
UNIT = """
static inline unsigned long fold(unsigned long x) {{ return x ^ x >> 29; }}
static inline unsigned long mix(unsigned long x) {{ return fold(fold(x) * 6364136223846793005u); }}
{functions}
static unsigned long unit(unsigned long seed, long rounds)
{{
{calls}
    return seed;
}}
static __attribute__((used, section("units"))) typeof(unit) *const entry = unit;
"""
MAIN = """
#include <stdlib.h>
extern unsigned long (*const __start_units[])(unsigned long, long), (*const __stop_units[])();
int main(int argc, char **argv)
{
    long count = __stop_units - __start_units;
    unsigned long seed = 1;
    for (long i = 0; i < count; i++)
        seed = __start_units[i](seed, atol(argv[1]) / count);
    return !seed;
}
"""


def debug_bytes(binary: str) -> int:
    rows = [line.split() for line in run("size", "-A", binary).output.splitlines()]
    return sum(int(row[1]) for row in rows if row and row[0].startswith(".debug_"))


def link_many_units(wanted_bytes: int, output: str) -> None:
    """Links one generated unit over and over. `OUTPUT ROUNDS` shares its time among all copies."""
    if not Path("unit.o").exists():
        numbers = range(UNIT_FUNCTIONS)
        Path("unit.c").write_text(UNIT.format(
            functions="".join(UNIT_FUNCTION.format(n=n) for n in numbers),
            calls="\n".join(f"    seed += step{n}(seed, rounds);" for n in numbers)))
        Path("units.c").write_text(MAIN)
        run("gcc", "-O2", "-g", "-c", "unit.c", "units.c")

    def link(copies: int) -> int:
        run("gcc", "-o", output, "units.o", *["unit.o"] * copies)
        return debug_bytes(output)

    # The linker keeps each string once, so a copy adds less than the unit holds.
    link(wanted_bytes // (link(2) - link(1)) + 1)
