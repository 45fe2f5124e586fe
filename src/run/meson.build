sources += files(
  'annotation.c',
  'archiving.c',
  'destination.c',
  'doctor.c',
  'interrupts.c',
  'live.c',
  'recording.c',
  'rerun.c',
  'trial.c',
)
