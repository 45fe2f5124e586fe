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
