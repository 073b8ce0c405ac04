cli_sources = files(
  'command.c', 'drive.c', 'main.c',
  'commands/best.c', 'commands/list.c', 'commands/logs.c', 'commands/plan.c', 'commands/resume.c',
  'commands/run.c', 'commands/status.c', 'commands/trials.c',
  'show/chart.c', 'show/csv.c', 'show/describe.c', 'show/json_view.c', 'show/progress.c',
  'show/results.c', 'show/screen.c', 'show/style.c', 'show/table.c')
