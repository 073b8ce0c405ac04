# Each folder is a library that names the folders it may use, so a wrong-way call fails to link.
src = include_directories('.')

subdir('base')
subdir('spec')
subdir('search')
subdir('metrics')
