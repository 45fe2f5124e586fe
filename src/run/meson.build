sources += files(
  'destination.c',
  'interrupts.c',
  'recording.c',
  'rerun.c',
)
