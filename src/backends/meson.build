# Only the headers: code.c loads the library when it has something to pack.
libarchive = dependency('libarchive').partial_dependency(compile_args: true)
backends_uses = [trial, fleet, keeper, metrics, net, libevent, libarchive,
  cc.find_library('dl', required: false)]
ray_programs = custom_target('ray-programs',
  output: 'ray_programs.c',
  command: [find_program('sh'), files('ray/embed.sh', 'ray/node/besom_demand.py',
    'ray/node/besom_env.py', 'ray/node/besom_gpus.py', 'ray/node/besom_job.py', 'ray/node/besom_return.py')],
  capture: true)
backends = declare_dependency(
  dependencies: backends_uses,
  link_with: static_library('backends',
    'backend.c', 'keepers.c', 'listing.c', 'output.c', 'saves.c', 'wire.c',
    'remote/broker.c', 'remote/channel.c', 'remote/engine.c', 'remote/job.c', 'remote/jobs.c',
    'remote/remote.c',
    'remote/code.c', 'remote/ignore.c', 'remote/manifest.c',
    'ray/demand.c', 'ray/ledger.c', 'ray/leftovers.c', 'ray/ray.c', 'ray/submit.c', 'ray/erasures.c', 'ray/excerpt.c',
    'ray/ticket.c', 'ray/watch.c', ray_programs,
    'sagemaker/account.c', 'sagemaker/bill.c', 'sagemaker/catalog.c', 'sagemaker/census.c',
    'sagemaker/pages.c', 'sagemaker/quota.c', 'sagemaker/request.c', 'sagemaker/sagemaker.c',
    'sagemaker/submit.c', 'sagemaker/tail.c', 'sagemaker/training.c', 'sagemaker/uploads.c',
    'sagemaker/aboard.c', 'sagemaker/description.c',
    'slurm/commands.c', 'slurm/follow.c', 'slurm/partition.c', 'slurm/queue.c',
    'slurm/request.c', 'slurm/signals.c', 'slurm/slurm.c', 'slurm/spool.c', 'slurm/verdicts.c',
    'kubernetes/api.c', 'kubernetes/quantity.c', 'kubernetes/kubeconfig.c', 'kubernetes/kubernetes.c',
    'kubernetes/login.c', 'kubernetes/pod.c', 'kubernetes/prospects.c', 'kubernetes/stamps.c',
    'kubernetes/supplies.c', 'kubernetes/tail.c', 'kubernetes/template.c', 'kubernetes/verdict.c',
    'kubernetes/watch.c',
    'local/feed.c', 'local/halter.c', 'local/local.c', 'local/pipes.c', 'local/program.c',
    'local/leftovers.c', 'local/slot.c',
    'container/call.c', 'container/container.c', 'container/order.c', 'container/removal.c',
    'container/runtime.c', 'container/verdict.c',
    dependencies: backends_uses))
