sources += files(
  'holders.c',
  'locks.c',
  'path.c',
  'path_names.c',
  'thread_spans.c',
  'calltree.c',
  'functions.c',
  'query.c',
  'reason.c',
  'table.c',
)
