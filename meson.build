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

fs = import('fs')
subdir('install/needs')

# Without a Python, the package of that name and its library are not installed.
python = import('python').find_installation(required: false)

glib = dependency('glib-2.0', version: '>= 2.68')
jansson = dependency('jansson')
libevent = dependency('libevent_core')
libm = cc.find_library('m')
nlopt = dependency('nlopt')
sqlite = dependency('sqlite3')
yaml = dependency('yaml-0.1')

# Linked statically: that takes a quarter of the time to load, and the system cannot swap in a
# threaded build later. On Debian pkg-config names a threaded one, where that is installed too.
openblas_found = dependency('openblas')
openblas_folder = openblas_found.get_variable('libdir')
if fs.is_dir(openblas_folder / '../openblas-serial')
  openblas_folder = openblas_folder / '../openblas-serial'
endif
openblas = declare_dependency(dependencies: [
  openblas_found.partial_dependency(compile_args: true).as_system(),
  cc.find_library('openblas', static: true, dirs: openblas_folder),
  libm])
if get_option('self_contained')
  # OpenBLAS has over 1 MB of kernels for each kind of CPU. These kinds borrow another's: they are
  # either from before 2016, or differ only in number formats that besom does not use.
  borrowed_kernels = []
  foreach lender, borrowers : {
    'PRESCOTT': ['CORE2', 'NEHALEM', 'BARCELONA'],
    'SANDYBRIDGE': ['BULLDOZER', 'PILEDRIVER', 'STEAMROLLER', 'EXCAVATOR'],
    'SKYLAKEX': ['COOPERLAKE', 'SAPPHIRERAPIDS'],
  }
    foreach borrower : borrowers
      borrowed_kernels += '-Wl,--defsym=gotoblas_@0@=gotoblas_@1@'.format(borrower, lender)
    endforeach
  endforeach
  openblas = declare_dependency(dependencies: [openblas, dependency('threads')],
    link_with: static_library('serial-blas', 'bundle/serial_blas.c'),
    link_args: ['-Wl,--wrap=openblas_num_threads_env', '-Wl,--gc-sections', borrowed_kernels])
endif

subdir('rules')
subdir('src')
besom = executable('besom', cli_sources, dependencies: web, install: true)

subdir('python')
subdir('install')
if not get_option('for_wheel')
  subdir('tests')
  subdir('bench')
endif
