sources += files(
  'json.c',
  'text.c',
  'tree.c',
)
