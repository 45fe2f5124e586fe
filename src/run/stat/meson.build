sources += files(
  'counters.c',
  'feed.c',
  'offspring.c',
  'plan.c',
  'regions.c',
  'scope.c',
  'stat.c',
  'syscall_ledger.c',
  'syscall_probe.c',
  'syscalls.c',
  'table.c',
  'tally.c',
)
