sources += files(
  'annotate.c',
  'files.c',
  'instructions.c',
)
