cli_sources += files(
  'cmd_record.c',
  'command.c',
  'help.c',
  'main.c',
  'terminal.c',
  'values.c',
)
