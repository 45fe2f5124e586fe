sources += files(
  'archive.c',
  'load.c',
  'tar_reader.c',
  'tar_writer.c',
)
