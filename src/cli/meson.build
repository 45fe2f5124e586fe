cli_sources += files(
  'cmd_record.c',
  'command.c',
  'help.c',
  'main.c',
  'reading.c',
  'record_options.c',
  'terminal.c',
  'values.c',
)
