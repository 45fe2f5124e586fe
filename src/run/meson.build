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
  'inputs.c',
  'interrupts.c',
  'live.c',
  'plain_run.c',
  'recording.c',
  'rerun.c',
  'signals/job_control.c',
  'signals/relay.c',
  'signals/witness.c',
  'trial.c',
  'unwatched.c',
)

subdir('overhead')
subdir('stat')
