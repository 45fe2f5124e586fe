sources += files(
  'archive.c',
  'import.c',
  'import_host.c',
  'inventory.c',
  'load.c',
  'series.c',
  'tar_reader.c',
  'tar_writer.c',
)
