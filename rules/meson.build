# Built into besom: rllib/ppo.yaml is `use: rllib/ppo`.
rule_files = files(
    'rllib/appo.yaml',
    'rllib/bc.yaml',
    'rllib/common.yaml',
    'rllib/cql.yaml',
    'rllib/dqn.yaml',
    'rllib/dreamerv3.yaml',
    'rllib/impala.yaml',
    'rllib/iql.yaml',
    'rllib/marwil.yaml',
    'rllib/ppo.yaml',
    'rllib/sac.yaml',
    'rllib/tqc.yaml',
)
