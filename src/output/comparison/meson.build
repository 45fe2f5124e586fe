sources += files(
  'flame.c',
  'json.c',
  'text.c',
)
