cli_sources += files(
  'cmd_export.c',
  'cmd_record.c',
  'command.c',
  'help.c',
  'main.c',
  'output_file.c',
  'reading.c',
  'record_options.c',
  'terminal.c',
  'values.c',
)
