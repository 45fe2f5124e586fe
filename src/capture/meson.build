sources += files(
  'capture.c',
  'cause.c',
  'priority.c',
  'procfs.c',
  'sighting.c',
  'system_calls.c',
  'target.c',
  'perf/decode.c',
  'perf/feed.c',
  'perf/method.c',
  'perf/poller.c',
  'perf/registers.c',
  'perf/ring.c',
  'perf/sampling.c',
  'perf/sizing.c',
  'perf/tracker.c',
)

subdir('bpf')
