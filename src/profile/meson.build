sources += files(
  'chunk.c',
  'merge.c',
  'profile.c',
  'samples.c',
  'schema.c',
  'sharing.c',
  'columns.c',
  'windows.c',
  'writer.c',
)
