sources += files(
  'assembler.c',
  'python/code.c',
  'python/layout.c',
  'python/lines.c',
  'python/objects.c',
  'python/program.c',
  'python/python.c',
  'runtime.c',
)
sources += files(
  'go/go.c',
  'go/goroutine.c',
  'hotspot/code_cache.c',
  'hotspot/hotspot.c',
  'hotspot/instructions.c',
  'hotspot/layout.c',
  'hotspot/locks.c',
  'hotspot/methods.c',
  'hotspot/step.c',
)
