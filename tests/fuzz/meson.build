# scripts/fuzz.sh builds these, with everything compiled for -fsanitize=fuzzer-no-link.
fuzzers = []
foreach name : ['archive', 'events', 'perf_data', 'recording', 'symbol_files', 'unwind']
  fuzzers += executable(
    f'fuzz_@name@',
    f'fuzz_@name@.c',
    dependencies: core,
    link_args: '-fsanitize=fuzzer',
    build_by_default: false,
  )
endforeach
alias_target('fuzzers', fuzzers)
