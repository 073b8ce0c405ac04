# Names all that is missing at once, as Debian's packages, where meson would stop at the first.
missing = []
foreach module, package : {
  'glib-2.0': 'libglib2.0-dev',
  'jansson': 'libjansson-dev',
  'libarchive': 'libarchive-dev',
  'libcurl': 'libcurl4-openssl-dev',
  'libevent_core': 'libevent-dev',
  'nlopt': 'libnlopt-dev',
  'openblas': 'libopenblas-serial-dev',
  'sqlite3': 'libsqlite3-dev',
  'yaml-0.1': 'libyaml-dev',
}
  if not dependency(module, method: 'pkg-config', required: false).found()
    missing += package
  endif
endforeach
foreach program : ['esbuild', 'pkg-config']
  if not find_program(program, required: false).found()
    missing += program
  endif
endforeach
if not fs.is_dir(get_option('node_modules') / 'd3-scale')
  missing += 'node-d3'
endif
if missing.length() > 0
  error('\n'.join([
    'besom cannot be built without more system packages. On Debian or Ubuntu, run:', '',
    '    sudo apt-get install --no-install-recommends ' + ' '.join(missing), '',
    'Elsewhere, install their equivalents. The wheel needs none of them; see docs/install.md.']))
endif
