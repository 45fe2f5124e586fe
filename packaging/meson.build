# The manual pages and completions come from hotwait itself, and so need a binary that runs here.
datadir = get_option('datadir')
if meson.can_run_host_binaries()
  custom_target(
    output: 'man1',
    command: [hotwait, 'manual', '--dir', '@OUTPUT@'],
    install: true,
    install_dir: get_option('mandir'),
  )
  foreach shell, path : {
    'bash': ['bash-completion/completions', 'hotwait'],
    'zsh': ['zsh/site-functions', '_hotwait'],
    'fish': ['fish/vendor_completions.d', 'hotwait.fish'],
  }
    custom_target(
      f'@shell@-completions',
      output: path[1],
      command: [hotwait, 'completions', shell],
      capture: true,
      install: true,
      install_dir: datadir / path[0],
    )
  endforeach
endif

install_man('libhotwait.3')
foreach name : [
  'counters_are_direct', 'counters_close', 'counters_cost', 'counters_count', 'counters_name',
  'counters_open', 'counters_open_with', 'counters_read', 'counters_running_share',
  'counters_start', 'counters_stop', 'counters_user_only', 'last_error', 'measure', 'region_begin',
  'region_end',
]
  install_symlink(
    f'hotwait_@name@.3',
    pointing_to: 'libhotwait.3',
    install_dir: get_option('mandir') / 'man3',
  )
endforeach

install_subdir('../docs', strip_directory: true, install_dir: datadir / 'doc/hotwait')

configure_file(
  input: 'hotwait.service.in',
  output: 'hotwait.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system',
)

# In a folder of their own, so that they shadow nothing unless a user puts it on the PATH.
foreach name : [
  'opannotate', 'oparchive', 'opcontrol', 'ocount', 'operf', 'opgprof', 'ophelp', 'opimport',
  'opreport',
]
  install_symlink(
    name,
    pointing_to: '../../..' / get_option('bindir') / 'hotwait',
    install_dir: 'libexec/hotwait/oprofile',
  )
endforeach
