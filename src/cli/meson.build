cli_sources = files(
    'command.c', 'complete.c', 'dashboard.c', 'detach.c', 'drive.c', 'follow.c', 'main.c',
    'python_host.c', 'resuming.c', 'sending.c', 'steering.c',
    'commands/best.c', 'commands/clean.c', 'commands/cluster.c', 'commands/completion.c',
    'commands/gpu.c', 'commands/importance.c', 'commands/list.c', 'commands/logs.c',
    'commands/manual.c', 'commands/plan.c', 'commands/queue.c', 'commands/report.c',
    'commands/rerun.c', 'commands/resume.c', 'commands/run.c', 'commands/schema.c',
    'commands/set.c', 'commands/status.c', 'commands/stop.c', 'commands/trials.c', 'commands/ui.c',
    'commands/why.c',
    'show/chart.c', 'show/cluster_view.c', 'show/csv.c', 'show/describe.c', 'show/edges.c',
    'show/failure.c', 'show/needs_view.c', 'show/progress.c', 'show/results.c', 'show/savings.c',
    'show/screen.c', 'show/style.c', 'show/table.c')
cli_sources += custom_target('cli-texts',
  input: ['manual.man', 'shells/besom.bash', 'shells/besom.fish', 'shells/besom.zsh'],
  output: 'cli_texts.c',
  command: [embed, '@INPUT@'],
  capture: true)
