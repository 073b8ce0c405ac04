subdir('unit/base')
subdir('unit/spec')
subdir('unit/search')
subdir('unit/metrics')
