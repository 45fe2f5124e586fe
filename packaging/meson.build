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
