public_includes = include_directories('../include')
library_dependencies = [dependency('threads'), cc.find_library('dl', required: false)]
# A sanitizer's own page faults and instructions would be counted as the program's.
unsanitized = ['b_sanitize=none', 'b_lto=false']

parts = static_library(
  'hotwait_parts',
  base_core_sources + event_core_sources + files(
    'counter_set.c',
    'counters.c',
    'direct.c',
    'failure.c',
    'measure.c',
    'region_meter.c',
    'region_writer.c',
    'regions.c',
  ),
  c_args: '-DBUILDING_LIBHOTWAIT',
  include_directories: [includes, public_includes],
  dependencies: library_dependencies,
  gnu_symbol_visibility: 'hidden',
  pic: true,
  override_options: unsanitized,
)

# It registers handlers for forks and the ends of threads, so it must never be unloaded.
libhotwait_shared = shared_library(
  'hotwait',
  link_whole: parts,
  dependencies: library_dependencies,
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'hotwait.map', '-Wl,-z,nodelete'],
  link_depends: 'hotwait.map',
  version: meson.project_version(),
  override_options: unsanitized,
  install: true,
)

# As one object whose hidden names are local, it cannot clash with a program's own error_create().
joined = custom_target(
  input: parts,
  output: 'joined.o',
  command: [
    cc.cmd_array(), '-r', '-nostdlib', '-o', '@OUTPUT@',
    '-Wl,--whole-archive', '@INPUT@', '-Wl,--no-whole-archive',
  ],
)
objcopy = run_command(cc.cmd_array(), '-print-prog-name=objcopy', check: true).stdout().strip()
libhotwait_static = static_library(
  'hotwait',
  custom_target(
    input: joined,
    output: 'hotwait.o',
    command: [objcopy, '--localize-hidden', '@INPUT@', '@OUTPUT@'],
  ),
  install: true,
)

libhotwait = declare_dependency(
  link_with: libhotwait_static,
  include_directories: public_includes,
  dependencies: library_dependencies,
)

install_headers('../include/hotwait.h')
import('pkgconfig').generate(
  name: 'hotwait',
  description: 'Performance counters and named regions inside your own program',
  libraries: ['-L${libdir}', '-lhotwait'],
  libraries_private: ['-pthread', '-ldl'],
)

subdir('opagent')
