bpf_architectures = {'x86_64': 'x86', 'aarch64': 'arm64'}
bpf_wanted = get_option('bpf').require(
  host_machine.cpu_family() in bpf_architectures,
  error_message: 'the bpf capture method is for x86-64 and arm64',
)
libbpf = dependency('libbpf', version: '>= 1.0', required: bpf_wanted, static: static)
bpf_clang = find_program('clang', native: true, required: bpf_wanted)
bpftool_path = run_command(meson.project_source_root() / 'scripts/find-bpftool.sh', check: true)
bpftool = find_program(
  bpftool_path.stdout() == '' ? 'a-working-bpftool' : bpftool_path.stdout().strip(),
  native: true,
  required: bpf_wanted,
)

sources += files('kernel_bugs.c')

config.set10('HAVE_BPF', libbpf.found() and bpf_clang.found() and bpftool.found())
if config.get('HAVE_BPF') == 0
  sources += files('kernel_names_absent.c')
  subdir_done()
endif

foreach name : ['names', 'probe', 'watch']
  bpf_compiled = custom_target(
    input: 'kernel' / name + '.bpf.c',
    output: name + '.debug.o',
    depfile: name + '.d',
    command: [
      bpf_clang, '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-ffreestanding',
      '-Wall', '-Wextra', '-Wno-unused-parameter', '-Wno-missing-field-initializers',
      get_option('werror') ? ['-Werror'] : [],
      '-D__TARGET_ARCH_' + bpf_architectures[host_machine.cpu_family()],
      '-I', meson.project_source_root() / 'src',
      '-idirafter', libbpf.get_variable(pkgconfig: 'includedir'),
      '-fdebug-prefix-map=' + meson.project_source_root() + '=.',
      '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
    ],
  )
  # Linking keeps the BTF and drops the DWARF.
  bpf_linked = custom_target(
    input: bpf_compiled,
    output: name + '.o',
    command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'],
  )
  sources += custom_target(
    input: bpf_linked,
    output: name + '.skel.h',
    command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', name],
    capture: true,
  )
endforeach

dependencies += libbpf
sources += files(
  'bpf.c',
  'feeds.c',
  'kernel_names.c',
  'loading.c',
  'programs.c',
  'ring.c',
  'translate.c',
  'type_excerpt.c',
  'uprobes.c',
  'wait_cause.c',
  'wait_resource.c',
)
