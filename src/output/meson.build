sources += files(
  'json.c',
)

subdir('export')
subdir('waits')
