sources += files(
  'chunk.c',
  'merge.c',
  'profile.c',
  'samples.c',
  'schema.c',
  'sharing.c',
  'table.c',
  'windows.c',
  'writer.c',
)
