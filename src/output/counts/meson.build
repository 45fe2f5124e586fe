sources += files(
  'list.c',
  'overhead.c',
  'stat_csv.c',
  'stat_json.c',
  'stat_text.c',
)
