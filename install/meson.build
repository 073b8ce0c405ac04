# What is installed beside the command, where man, the shells and editors look for it.
share = get_option('datadir')
man1 = get_option('mandir') / 'man1'
if get_option('for_wheel')
  # A wheel has no mandir, and its datadir is the prefix itself.
  share = share / 'share'
  man1 = share / 'man/man1'
endif

foreach printed : [
  ['besom.1', ['manual'], man1],
  ['besom', ['completion', 'bash'], share / 'bash-completion/completions'],
  ['_besom', ['completion', 'zsh'], share / 'zsh/site-functions'],
  ['besom.fish', ['completion', 'fish'], share / 'fish/vendor_completions.d'],
  ['experiment.schema.json', ['schema'], share / 'besom'],
]
  custom_target('-'.join(printed[1]),
    output: printed[0],
    command: [besom, printed[1]],
    capture: true,
    install: true,
    install_dir: printed[2])
endforeach
