project('besom', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=c17', 'warning_level=2', 'buildtype=release'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DBESOM_VERSION="@0@"'.format(meson.project_version()),
  '-fno-math-errno',
  '-Wshadow',
  '-Wmissing-prototypes',
  '-Wvla',
  language: 'c')

glib = dependency('glib-2.0', version: '>= 2.68')
jansson = dependency('jansson')
libevent = dependency('libevent_core')
libm = cc.find_library('m')
nlopt = dependency('nlopt')
sqlite = dependency('sqlite3')
yaml = dependency('yaml-0.1')

# Linked statically: that takes a quarter of the time to load, and the system cannot swap in a
# threaded build later.
openblas_found = dependency('openblas')
openblas = declare_dependency(dependencies: [
  openblas_found.partial_dependency(compile_args: true).as_system(),
  cc.find_library('openblas', static: true, dirs: openblas_found.get_variable('libdir')),
  libm])
if get_option('self_contained')
  openblas = declare_dependency(dependencies: [openblas, dependency('threads')],
    link_with: static_library('serial-blas', 'bundle/serial_blas.c'),
    link_args: ['-Wl,--wrap=openblas_num_threads_env', '-Wl,--gc-sections'])
endif

subdir('rules')
subdir('src')
besom = executable('besom', cli_sources, dependencies: web, install: true)

subdir('python')
subdir('tests')
subdir('bench')
