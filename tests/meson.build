# Writes recordings for the end-to-end tests.
invent = executable('invent', 'output/invent.c', dependencies: core, build_by_default: false)

# Checks the unwinder at each instruction of an emulated program, for tests/guests.
every_step = executable(
  'every_step',
  ['unwind/every_step.c', 'unwind/emulator.c'],
  dependencies: core,
  build_by_default: false,
)

subdir('fuzz')

cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  alias_target('unit-tests', hotwait)
  subdir_done()
endif

# One program for each name. A layer's helpers, where it has any, are linked into all of its tests.
unit_tests = {
  'base': [
    'containers',
    'statistics',
    'text',
  ],
  'profile': [
    'format',
    'merge',
    'properties',
  ],
  'event': [
    'parse',
    'refusal',
    'tracepoint',
  ],
  'unwind': [
    'exits',
    'beyond_tables',
    'no_return',
    'proofs',
    'self',
    'tables',
  ],
  'symbol': [
    'damage',
    'formats',
    'identity',
    'jit',
    'limits',
    'names',
    'open',
  ],
  'capture': [
    'cause',
    'decode',
    'heap_ring',
    'kernel_bugs',
    'pacing',
    'pairing',
    'perfdata',
    'procfs',
    'regions',
    'target',
    'timer',
    'tracker',
  ],
  'runtime': [
    'hotspot',
    'python',
  ],
  'record': [
    'kernel_names',
    'late_maps',
    'locks_and_path',
    'switches',
    'tasks',
  ],
  'load': [
    'limits',
  ],
  'analysis': [
    'calls',
    'findings',
    'locks',
    'path',
    'query',
    'windows',
    'table',
    'change',
    'comparison',
  ],
  'annotate': [
  ],
  'run': [
    'counting',
    'unwatched',
  ],
  'output': [
    'text',
  ],
  'fuzz': [
    'found',
  ],
  'daemon': [
  ],
}
helpers = {
  'analysis': files('analysis/sketch.c'),
  'output': files('analysis/sketch.c'),
  'capture': files('../lib/region_writer.c'),
  'unwind': files('unwind/world.c'),
  'symbol': files('symbol/fixture.c'),
  'runtime': files('runtime/python_process.c'),
  'record': files('record/stream.c'),
}

programs = [invent, every_step]
foreach layer, names : unit_tests
  foreach name : names
    programs += executable(
      f'test_@layer@_@name@',
      [layer / f'test_@name@.c'] + helpers.get(layer, []),
      dependencies: [layer == 'fuzz' ? fuzz_targets : core, cmocka],
      build_by_default: false,
    )
  endforeach
endforeach
alias_target('unit-tests', programs)
