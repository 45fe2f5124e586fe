sources += files(
  'rerun.c',
)
