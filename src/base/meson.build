# libhotwait is built from these too.
base_core_sources = files(
  'buffer.c',
  'error.c',
  'file.c',
  'median.c',
  'memory.c',
  'suspend.c',
  'text.c',
  'trust.c',
  'vector.c',
)
base_sources += base_core_sources + files(
  'arch.c',
  'draft.c',
  'exhausted.c',
  'folder.c',
  'intern.c',
  'label.c',
  'map.c',
  'mapping.c',
  'name_claim.c',
  'notify.c',
  'statistics.c',
  'vocabulary.c',
)
