sources += files(
  'counters.c',
  'feed.c',
  'offspring.c',
  'plan.c',
  'regions.c',
  'scope.c',
  'stat.c',
  'syscall_ledger.c',
  'syscall_names.c',
  'syscall_probe.c',
  'syscalls.c',
  'table.c',
  'tally.c',
)
sources += custom_target(
  output: 'syscall_list.h',
  command: [files('list-syscalls.sh'), cc.cmd_array()],
  capture: true,
)
