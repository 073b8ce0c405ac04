cli_sources = files(
    'command.c', 'dashboard.c', 'detach.c', 'drive.c', 'follow.c', 'main.c', 'sending.c',
    'steering.c', 'commands/best.c', 'commands/clean.c', 'commands/cluster.c', 'commands/gpu.c',
    'commands/importance.c', 'commands/list.c', 'commands/logs.c', 'commands/plan.c',
    'commands/queue.c', 'commands/rerun.c', 'python_host.c', 'resuming.c', 'commands/resume.c',
    'commands/run.c', 'commands/set.c', 'commands/status.c', 'commands/stop.c', 'commands/report.c',
    'commands/trials.c', 'commands/ui.c', 'commands/why.c', 'commands/schema.c', 'show/chart.c',
    'show/cluster_view.c', 'show/csv.c', 'show/describe.c', 'show/needs_view.c', 'show/progress.c',
    'show/results.c', 'show/savings.c', 'show/schedule.c', 'show/screen.c', 'show/style.c',
    'show/table.c', 'show/weights.c', 'commands/completion.c', 'commands/manual.c', 'complete.c')
cli_sources += custom_target('cli-texts',
  input: ['manual.man', 'shells/besom.bash', 'shells/besom.fish', 'shells/besom.zsh'],
  output: 'cli_texts.c',
  command: [embed, '@INPUT@'],
  capture: true)
