# The page and the parts of d3 that it imports become one script and one style sheet.
page_bundle = custom_target('page',
  input: 'page/main.js',
  output: ['page.js', 'page.css'],
  command: [find_program('esbuild'), '@INPUT@', '--bundle', '--minify', '--target=es2020',
    '--log-level=warning', '--outfile=@OUTPUT0@'],
  env: {'NODE_PATH': get_option('node_modules')},
  depend_files: run_command('find', 'page', '-type', 'f', check: true).stdout().split())
web_files = custom_target('web-files',
  input: [page_bundle, 'openapi.yaml'],
  output: 'web_files.c',
  command: [embed, '@INPUT@'],
  capture: true)
web = declare_dependency(
  dependencies: view,
  link_with: static_library('web', 'changes.c', 'crew.c', 'document.c', 'doorway.c', 'exchange.c',
    'feed.c', 'guard.c', 'log_route.c', 'report.c', 'result_routes.c', 'router.c', 'server.c', 'tuner_routes.c',
    web_files,
    dependencies: view))
