fuzz_names = [
  'archive', 'binary', 'events', 'goroutines', 'hotspot', 'perf_data', 'python', 'recording',
  'scripts', 'symbol_files', 'unwind',
]
fuzz_sources = files('../runtime/python_process.c')
foreach name : fuzz_names
  fuzz_sources += files(f'fuzz_@name@.c')
endforeach
fuzz_targets = declare_dependency(
  link_whole: static_library(
    'targets',
    fuzz_sources,
    dependencies: core.partial_dependency(compile_args: true, includes: true, sources: true),
    build_by_default: false,
  ),
  link_args: '-Wl,--wrap=tracefs_open,--wrap=vendor_event_encode,--wrap=vendor_event_visit',
  dependencies: core,
)

# scripts/fuzz.sh builds these, with everything compiled for -fsanitize=fuzzer-no-link.
fuzzers = []
foreach name : fuzz_names
  fuzzers += executable(
    f'fuzz_@name@',
    ['entry.c'] + (name == 'recording' ? ['mutate_recording.c'] : []),
    c_args: f'-DFUZZ_TARGET=fuzz_@name@',
    dependencies: fuzz_targets,
    link_args: '-fsanitize=fuzzer',
    build_by_default: false,
  )
endforeach
alias_target('fuzzers', fuzzers)
