# Without a Python, only the command is installed.
python = import('python').find_installation(required: false)
if python.found()
  python.install_sources(
    'besom/_native.py',
    'besom/py.typed',
    pure: false,
    subdir: 'besom')
endif
