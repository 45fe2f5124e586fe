# libdebuginfod is loaded at run time, which a static program cannot do.
have_debuginfod = not static and cc.has_header(
  'elfutils/debuginfod.h',
  required: get_option('debuginfod'),
)
config.set10('HAVE_DEBUGINFOD', have_debuginfod)
if have_debuginfod
  dependencies += cc.find_library('dl', required: false)
endif

sources += files(
  'binary.c',
  'debug_file.c',
  'debuginfod.c',
  'demangle.c',
  'disassembly.c',
  'dwarf_file.c',
  'dwarf_index.c',
  'dwarf_lines.c',
  'dwarf_split.c',
  'dwarf_unit.c',
  'elf_image.c',
  'exports.c',
  'folded_code.c',
  'function_index.c',
  'function_starts.c',
  'go_lines.c',
  'inflate.c',
  'jit.c',
  'jit_name.c',
  'kallsyms.c',
  'loaded_image.c',
  'exports.c',
  'open.c',
  'plt.c',
  'ranges.c',
  'symbol_table.c',
  'symbolizer.c',
)
