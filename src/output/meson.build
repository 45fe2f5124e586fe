sources += files(
  'doctor.c',
  'json.c',
  'report_json.c',
  'text/graph.c',
  'text/report.c',
  'text/script.c',
  'text/style.c',
  'text/summary.c',
)

subdir('export')
subdir('waits')
subdir('annotation')
