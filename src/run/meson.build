sources += files(
  'annotation.c',
  'archiving.c',
  'compare/compare.c',
  'compare/explaining.c',
  'compare/timed_run.c',
  'compare/timing.c',
  'compare/turns.c',
  'destination.c',
  'doctor.c',
  'event_search.c',
  'interrupts.c',
  'live.c',
  'plain_run.c',
  'recording.c',
  'rerun.c',
  'trial.c',
)

subdir('overhead')
subdir('stat')
