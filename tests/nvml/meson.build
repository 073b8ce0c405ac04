# NVIDIA's header comes in a Python package, which ./dev installs and names in this option.
nvml_include = get_option('nvml_include')
nvml_standin = disabler()
if import('fs').is_file(nvml_include / 'nvml.h')
  nvml_standin = shared_library('nvidia-ml', 'standin.c', soversion: '1',
    c_args: ['-isystem', nvml_include], include_directories: src, dependencies: glib)
endif
