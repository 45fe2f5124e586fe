sources += files(
  'chunk.c',
  'profile.c',
  'samples.c',
  'schema.c',
  'table.c',
  'writer.c',
)
