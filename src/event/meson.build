# These need only libc, and libhotwait is built from them too.
event_core_sources = files(
  'catalog.c',
  'cpus.c',
  'generic.c',
  'machine.c',
  'open.c',
  'parse.c',
  'pmu.c',
  'resolve.c',
  'tracefs.c',
  'vendor.c',
)
sources += event_core_sources + files(
  'tracepoint.c',
)

# libpfm4 is loaded at run time, which a static program cannot do.
libpfm = cc.find_library(
  'pfm',
  has_headers: 'perfmon/pfmlib_perf_event.h',
  required: get_option('libpfm'),
  static: static,
)
config.set10('HAVE_LIBPFM', libpfm.found())
config.set10('LIBPFM_STATIC', libpfm.found() and static)
if static
  dependencies += libpfm
endif

sources += files('syscall_names.c')
sources += custom_target(
  output: 'syscall_list.h',
  command: [files('list-syscalls.sh'), cc.cmd_array()],
  capture: true,
)
