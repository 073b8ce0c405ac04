metrics = declare_dependency(
  dependencies: base,
  link_with: static_library('metrics',
    'board.c', 'curve.c', 'events.c', 'exact.c', 'frames.c', 'label.c', 'loose.c', 'names.c',
    'numeral.c', 'objective.c', 'phrase.c', 'reader.c', 'scanner.c', 'vocabulary.c',
    dependencies: base))
