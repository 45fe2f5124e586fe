base_sources += files(
  'arch.c',
  'buffer.c',
  'error.c',
  'file.c',
  'intern.c',
  'map.c',
  'memory.c',
  'notify.c',
  'statistics.c',
  'text.c',
  'vector.c',
  'vocabulary.c',
)
