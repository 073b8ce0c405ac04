# NVIDIA's header comes in a Python package, which ./dev installs and names in this option.
nvml_include = get_option('nvml_include')
nvml_standin = disabler()
if import('fs').is_file(nvml_include / 'nvml.h')
  plain = ['-fno-sanitize=all'] # so that Python can load it too, on a node of Ray's
  nvml_standin = shared_library('nvidia-ml', 'standin.c', soversion: '1', link_args: plain,
    c_args: plain + ['-isystem', nvml_include], include_directories: src, dependencies: glib)
endif
