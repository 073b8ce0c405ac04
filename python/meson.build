# Without a Python, only the command is installed.
python = import('python').find_installation(pure: false, required: false)
if python.found()
  python.install_sources(
    'besom/_native.py',
    'besom/py.typed',
    subdir: 'besom')
endif
