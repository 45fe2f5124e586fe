sources += files(
  'export.c',
  'folded.c',
)
