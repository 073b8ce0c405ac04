foreach name : ['judge', 'selection', 'lock', 'memory']
  test('devices-' + name, executable('test-devices-' + name, 'test_@0@.c'.format(name),
    dependencies: devices, build_by_default: false))
endforeach

test('devices-watch',
  executable('test-devices-watch', 'test_watch.c', dependencies: devices, build_by_default: false),
  depends: nvml_standin, env: {'LD_LIBRARY_PATH': meson.project_build_root() / 'tests/nvml'})
