sources += files(
  'destination.c',
  'doctor.c',
  'interrupts.c',
  'recording.c',
  'rerun.c',
  'trial.c',
)
