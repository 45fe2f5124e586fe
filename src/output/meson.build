sources += files(
  'json.c',
)

subdir('export')
