cli_sources += files(
  'cmd_inventory.c',
  'cmd_sched.c',
  'commands.c',
  'reading_options.c',
  'record_options.c',
  'report.c',
  'stat_options.c',
)
