sources += files(
  'description.c',
  'excerpt.c',
  'html.c',
  'page.c',
)

# Style sheets apply in this order. Modules are sorted by what they import.
sources += custom_target(
  input: files(
    'page/index.html',
    'page/theme.css',
    'page/layout.css',
    'page/sections.css',
    'page/data.js',
    'page/dom.js',
    'page/flame-drawing.js',
    'page/flame.js',
    'page/format.js',
    'page/functions.js',
    'page/lines.js',
    'page/locks.js',
    'page/main.js',
    'page/query.js',
    'page/range.js',
    'page/store.js',
    'page/summary.js',
    'page/tabs.js',
    'page/timeline.js',
    'page/toolbar.js',
    'page/tooltip.js',
  ),
  output: 'page_files.h',
  command: [embed, 'page', '@OUTPUT@', '@INPUT@'],
)
