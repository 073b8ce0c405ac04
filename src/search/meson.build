search_uses = [spec, nlopt, openblas]
search = declare_dependency(
  dependencies: search_uses,
  link_with: static_library('search',
    'boost.c', 'cmaes.c', 'evolution.c', 'gaussian.c', 'importance.c', 'pareto.c',
    'gp/climb.c', 'gp/gain.c', 'gp/gp.c', 'gp/kernel.c', 'gp/model.c',
    'grid.c', 'history.c', 'parzen.c', 'pbt.c', 'random.c', 'searcher.c', 'sobol.c', 'tally.c',
    'stopping/asha.c', 'stopping/auto.c', 'stopping/forecast.c', 'stopping/ladder.c',
    'stopping/hyperband.c', 'stopping/median.c', 'stopping/rung.c', 'stopping/stopper.c', 'tpe.c',
    c_args: ['-fopenmp-simd', '-fno-trapping-math'], dependencies: search_uses))
