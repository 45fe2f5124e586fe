sources += files(
  'load.c',
)
