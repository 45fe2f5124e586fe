sources += files(
  'addresses.c',
  'header.c',
  'sched.c',
  'table.c',
)
