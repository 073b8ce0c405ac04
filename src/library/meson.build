libbesom = shared_library('besom', 'library.c',
  dependencies: search,
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
    '-Wl,--gc-sections'],
  link_depends: 'exports.map',
  install: python.found(),
  install_dir: python.found() ? python.get_install_dir(pure: false, subdir: 'besom') : '')
