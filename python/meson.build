if python.found()
  python.install_sources(
    'besom/__init__.py',
    'besom/_axes.py',
    'besom/_command.py',
    'besom/_error.py',
    'besom/_frame.py',
    'besom/_native.py',
    'besom/_packing.py',
    'besom/_progress.py',
    'besom/_results.py',
    'besom/_script.py',
    'besom/_search.py',
    'besom/_space.py',
    'besom/_study.py',
    'besom/_tune.py',
    'besom/_tuner.py',
    'besom/_worker.py',
    'besom/optuna.py',
    'besom/py.typed',
    'besom/searcher.py',
    pure: false,
    subdir: 'besom')
endif
