libopagent = shared_library(
  'opagent',
  'opagent.c',
  include_directories: [includes, public_includes],
  dependencies: dependency('threads'),
  soversion: 1,
  override_options: unsanitized,
  install: true,
)
install_headers('../../include/opagent.h')

# The JDK's headers lie beside its compiler.
javac = find_program('javac', required: false)
if javac.found() and not meson.is_cross_build()
  fs = import('fs')
  real_javac = run_command('readlink', '-f', javac.full_path(), check: true).stdout().strip()
  jdk_headers = fs.parent(fs.parent(real_javac)) / 'include'
  if fs.exists(jdk_headers / 'jvmticmlr.h')
    shared_module(
      'hotwait_jvmti',
      'jvmti.c',
      c_args: ['-isystem', jdk_headers, '-isystem', jdk_headers / 'linux'],
      include_directories: public_includes,
      link_with: libopagent,
      override_options: unsanitized,
      install: true,
      install_rpath: '$ORIGIN',
    )
  endif
endif
