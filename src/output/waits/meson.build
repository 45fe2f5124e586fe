sources += files(
  'lock_lines.c',
  'locks_json.c',
  'locks_text.c',
  'path_json.c',
  'path_text.c',
)
