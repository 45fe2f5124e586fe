sources += files(
  'browser/browser.c',
  'browser/draw.c',
  'browser/keys.c',
  'browser/screen.c',
  'browser/state.c',
  'browser/view_annotation.c',
  'browser/view_flame.c',
  'browser/view_locks.c',
  'browser/view_pages.c',
  'browser/view_tables.c',
  'browser/view_trees.c',
  'json/json.c',
  'json/report.c',
  'json/summary.c',
  'text/daemon_status.c',
  'text/doctor.c',
  'text/graph.c',
  'text/heap.c',
  'text/opreport.c',
  'text/report.c',
  'text/script.c',
  'text/style.c',
  'text/summary.c',
)

embed = find_program('embed.py')
subdir('calls')
subdir('comparison')
subdir('counts')
subdir('export')
subdir('html')
subdir('perf')
subdir('waits')
subdir('annotation')
