sources += files(
  'chunk.c',
  'format1.c',
  'labels.c',
  'merge.c',
  'profile.c',
  'samples.c',
  'schema.c',
  'sharing.c',
  'columns.c',
  'unit.c',
  'windows.c',
  'writer.c',
)
