sources += files(
  'control.c',
  'daemon.c',
  'ingest.c',
  'ingest_names.c',
  'pusher.c',
  'store.c',
)

# Only its header is needed: the library is loaded when the daemon first pushes.
libcurl = dependency('libcurl', required: get_option('libcurl').disable_auto_if(static))
if libcurl.found()
  dependencies += [
    libcurl.partial_dependency(compile_args: true),
    cc.find_library('dl', required: false),
  ]
endif
sources += files(libcurl.found() ? 'http.c' : 'http_absent.c')
