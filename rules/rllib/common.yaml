# What every algorithm of RLlib 2.61 asks for. The algorithms differ only in their defaults.
let:
  # The keys of AlgorithmConfig, with its defaults.
  num_cpus_for_main_process: 1
  num_env_runners: 0
  num_cpus_per_env_runner: 1
  num_gpus_per_env_runner: 0
  evaluation_num_env_runners: 0
  num_offline_eval_runners: 0
  num_cpus_per_offline_eval_runner: 1
  num_gpus_per_offline_eval_runner: 0
  num_learners: 0
  num_cpus_per_learner: "'auto'"
  num_gpus_per_learner: 0
  num_aggregator_actors_per_learner: 0
  enable_rl_module_and_learner: True # False is the old API stack, which alone reads the next two
  num_gpus: 0
  _fake_gpus: False

  # These stand for the keys of the same names within evaluation_config.
  evaluation_num_cpus_per_env_runner: num_cpus_per_env_runner
  evaluation_num_gpus_per_env_runner: num_gpus_per_env_runner

  learns_in_main: enable_rl_module_and_learner and num_learners == 0
  auto_learner_cpus: 0 if num_gpus_per_learner > 0 else 1
  learner_cpus: auto_learner_cpus if num_cpus_per_learner == "auto" else num_cpus_per_learner
  old_stack_gpus: 0 if enable_rl_module_and_learner or _fake_gpus else num_gpus

resources:
  cpus:
    value: max(num_cpus_for_main_process, learner_cpus if learns_in_main else 0)
    why: the main process drives training, and is itself the learner when num_learners is 0
  gpus:
    value: num_gpus_per_learner if learns_in_main else old_stack_gpus
    why: the main process needs a GPU only to learn, with num_learners 0 or on the old API stack
  workers:
    env_runners:
      count:
        value: num_env_runners
        why: they step the environments; with none, the main process does
      cpus:
        value: num_cpus_per_env_runner
        why: to step its environments
      gpus:
        value: num_gpus_per_env_runner
        why: to choose actions on a GPU
    evaluation_runners:
      count:
        value: evaluation_num_env_runners
        why: they play the evaluation episodes, and hold their resources in between
      cpus:
        value: evaluation_num_cpus_per_env_runner
        why: as for a training runner, unless evaluation_config differs
      gpus:
        value: evaluation_num_gpus_per_env_runner
        why: as for a training runner, unless evaluation_config differs
    offline_eval_runners:
      count:
        value: num_offline_eval_runners
        why: they evaluate on recorded data
      cpus:
        value: num_cpus_per_offline_eval_runner
        why: to evaluate its share of the data
      gpus:
        value: num_gpus_per_offline_eval_runner
        why: to evaluate on a GPU
    learners:
      count:
        value: num_learners if enable_rl_module_and_learner else 0
        why: they update the model; the old API stack has none
      cpus:
        value: learner_cpus + num_aggregator_actors_per_learner
        why: its own (auto is 1, or 0 with a GPU), and one for each aggregator beside it
      gpus:
        value: num_gpus_per_learner
        why: to update the model on a GPU
    aggregators:
      count:
        value: num_aggregator_actors_per_learner if learns_in_main else 0
        why: they build the main process's batches; those of a learner are counted in its CPUs
      cpus:
        value: 1
        why: RLlib gives each aggregator one
