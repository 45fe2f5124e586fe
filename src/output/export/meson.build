sources += files(
  'callgrind.c',
  'export.c',
  'firefox.c',
  'flame.c',
  'folded.c',
  'gmon.c',
  'gzip.c',
  'pprof.c',
  'speedscope.c',
  'svg.c',
)

sources += custom_target(
  input: ['flame.css', 'flame.js'],
  output: 'flame_files.h',
  command: [embed, 'text', '@OUTPUT@', '@INPUT@'],
)
