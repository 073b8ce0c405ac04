# The page and the parts of d3 that it imports become one script and one style sheet.
page_bundle = custom_target('page',
  input: 'page/main.js',
  output: ['page.js', 'page.css', 'page.json'], # the last names the modules, for their licences
  command: [find_program('esbuild'), '@INPUT@', '--bundle', '--minify', '--target=es2020',
    '--log-level=warning', '--outfile=@OUTPUT0@', '--metafile=@OUTPUT2@'],
  env: {'NODE_PATH': get_option('node_modules')},
  depend_files: [
    'page/base/dom.js', 'page/base/format.js', 'page/base/memory.js', 'page/base/pace.js',
    'page/base/route.js', 'page/base/theme.js', 'page/charts/brushed_axis.js',
    'page/charts/chart.js', 'page/charts/curves.js', 'page/charts/marks.js',
    'page/charts/overlay.js', 'page/charts/parallel.js', 'page/charts/scales.js',
    'page/charts/scatter.js', 'page/charts/timeline.js', 'page/charts/tooltip.js',
    'page/data/api.js', 'page/data/curves.js', 'page/data/dimensions.js', 'page/data/feed.js',
    'page/data/filter.js', 'page/data/lanes.js', 'page/data/resource.js', 'page/data/screen.js',
    'page/data/standings.js', 'page/data/trials.js', 'page/style/base.css', 'page/style/charts.css',
    'page/style/parts.css', 'page/style/views.css', 'page/views/capacity.js',
    'page/views/compare.js', 'page/views/controls.js', 'page/views/dialogs.js',
    'page/views/experiment.js', 'page/views/filter_bar.js', 'page/views/gpus.js',
    'page/views/importance.js', 'page/views/list.js', 'page/views/log.js', 'page/views/parts.js',
    'page/views/results.js', 'page/views/slices.js', 'page/views/summary.js', 'page/views/table.js',
    'page/views/token.js', 'page/views/trial.js'])
web_files = custom_target('web-files',
  input: [page_bundle[0], page_bundle[1], 'openapi.yaml'],
  output: 'web_files.c',
  command: [embed, '@INPUT@'],
  capture: true)
web = declare_dependency(
  dependencies: view,
  link_with: static_library('web', 'changes.c', 'crew.c', 'document.c', 'doorway.c', 'exchange.c',
    'feed.c', 'guard.c', 'log_route.c', 'report.c', 'result_routes.c', 'router.c', 'server.c', 'tuner_routes.c',
    web_files,
    dependencies: view))
