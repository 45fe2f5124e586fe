# The shim goes into other people's programs, so it takes none of our flags: no sanitizer, no
# hardening that needs the C library, and always optimized.
shim_flags = {
  'x86_64': [],
  'aarch64': ['-mno-outline-atomics'],
  'arm': ['-marm', '-funwind-tables', '-U_FILE_OFFSET_BITS', '-U_TIME_BITS'],
}
shim = custom_target(
  input: files(
    'shim/blocks.c',
    'shim/exec.c',
    'shim/frames.c',
    'shim/malloc.c',
    'shim/mmap.c',
    'shim/new.c',
    'shim/python.c',
    'shim/ring.c',
    'shim/sample.c',
    'shim/sandbox.c',
    'shim/stack.c',
    'shim/start.c',
    'shim/symbols.c',
  ),
  depend_files: files(
    'area.h', 'shim/exports.ld', 'shim/shim.h', 'shim/system.h', '../frames/program.h',
    '../../base/arch.h',
  ),
  output: 'shim.so',
  command: [
    cc.cmd_array(), '-std=gnu11', '-O2', '-D_GNU_SOURCE', '-U_FORTIFY_SOURCE',
    '-Wall', '-Wextra', '-Wshadow', '-Wno-unused-parameter', '-Wno-missing-field-initializers',
    get_option('werror') ? ['-Werror'] : [],
    '-fPIC', '-fvisibility=hidden', '-fno-builtin', '-fno-stack-protector', '-fomit-frame-pointer',
    '-fasynchronous-unwind-tables', '-ftls-model=initial-exec',
    shim_flags.get(host_machine.cpu_family()),
    '-I', meson.project_source_root() / 'src',
    '-shared', '-nostdlib', '-Wl,-z,now,-z,noexecstack,-Bsymbolic,--build-id=none',
    '-T', meson.current_source_dir() / 'shim/exports.ld',
    '@INPUT@', '-lgcc', '-o', '@OUTPUT@',
  ],
)

sources += custom_target(
  input: shim,
  output: 'shim_image.h',
  command: [find_program('embed_shim.py'), '@INPUT@'],
  capture: true,
)
sources += files('coverage.c', 'obstacle.c', 'preload.c', 'ring.c', 'source.c')
