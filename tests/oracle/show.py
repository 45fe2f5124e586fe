"""Lays one thread's spans beside hotwait's samples of it, to look into a fault."""

from .evidence import Evidence
from .ranges import in_ms


def print_thread(evidence: Evidence, tid: int) -> None:
    thread = evidence.thread_of[tid]
    lines = [(span.time.low, f"log      {in_ms(span.wall_ns):>12}  {span}: "
                             f"CPU {in_ms(span.cpu_ns)}, queued {in_ms(span.queued_ns)}, "
                             f"blocked {span.blocked}")
             for span in evidence.truth.threads[thread]]
    lines += [(sample.time_ns, f"hotwait  {in_ms(sample.weight_ns):>12}  {sample.activity} in "
                               f"{';'.join(sample.frames)}")
              for sample in evidence.outputs.samples
              if evidence.thread_of.get(sample.tid) == thread]
    for time_ns, text in sorted(lines):
        print(time_ns, text)
