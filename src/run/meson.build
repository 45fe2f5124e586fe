sources += files(
  'compare/compare.c',
  'compare/explaining.c',
  'compare/timed_run.c',
  'compare/timing.c',
  'compare/turns.c',
  'files/annotation.c',
  'files/archiving.c',
  'files/destination.c',
  'files/inputs.c',
  'machine/doctor.c',
  'machine/event_search.c',
  'machine/method_check.c',
  'session/live_view.c',
  'session/plain_run.c',
  'session/recording.c',
  'session/rerun.c',
  'session/unwatched.c',
  'signals/interrupts.c',
  'signals/job_control.c',
  'signals/relay.c',
  'signals/witness.c',
)

subdir('overhead')
subdir('stat')
