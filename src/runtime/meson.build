sources += files(
  'runtime.c',
)
sources += files(
  'hotspot/code_cache.c',
  'hotspot/hotspot.c',
  'hotspot/instructions.c',
  'hotspot/layout.c',
  'hotspot/locks.c',
  'hotspot/methods.c',
  'hotspot/step.c',
)
