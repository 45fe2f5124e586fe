sources += files(
  'calltree.c',
  'functions.c',
  'query.c',
  'reason.c',
  'table.c',
)
