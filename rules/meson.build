# Built into besom: rllib/ppo.yaml is `use: rllib/ppo`.
rule_files = files(
)
