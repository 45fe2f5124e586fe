project(
  'hotwait',
  'c',
  version: '0.1.0',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
static = get_option('static')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-Wshadow',
  '-Wformat=2',
  '-Wmissing-prototypes',
  '-Wstrict-prototypes',
  '-Wvla',
  # Callbacks share a signature, and tables leave their later fields zero.
  '-Wno-unused-parameter',
  '-Wno-missing-field-initializers',
  '-ffunction-sections',
  '-fdata-sections',
  language: 'c',
)
add_project_link_arguments('-Wl,--gc-sections', language: 'c')

dependencies = [
  dependency('threads'),
  cc.find_library('m'),
  cc.find_library('iberty'),
  dependency('jansson', static: static),
  dependency('libdw', static: static),
  dependency('libelf', static: static),
  dependency('liblzma', static: static),
  dependency('libxxhash', static: static),
  dependency('libzstd', static: static),
  dependency('zlib', static: static),
]

config = configuration_data()
config.set_quoted('HOTWAIT_VERSION', meson.project_version())

includes = include_directories('.', 'src')

# Each layer adds its files, its optional dependencies and its settings. In the order of their use.
base_sources = []
sources = []
cli_sources = []
foreach layer : [
  'base', 'profile', 'event', 'unwind', 'symbol', 'capture', 'runtime', 'record', 'load',
  'analysis', 'annotate', 'run', 'output', 'daemon', 'cli',
]
  subdir('src' / layer)
endforeach

configure_file(output: 'config.h', configuration: config)

# Linked whole, so that two functions of one name are an error rather than a lottery.
core = declare_dependency(
  link_whole: static_library(
    'core',
    base_sources + sources,
    include_directories: includes,
    dependencies: dependencies,
  ),
  include_directories: includes,
  dependencies: dependencies,
)

hotwait = executable(
  'hotwait',
  cli_sources,
  dependencies: core,
  link_args: static ? ['-static'] : [],
  install: true,
)

subdir('lib')
subdir('examples')
subdir('packaging')
subdir('tests')
