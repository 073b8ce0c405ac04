# Completion for besom, which works out the candidates itself.
function __besom_candidates
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l word (commandline --current-token --cut-at-cursor | string unescape)
    set -l program (string replace --regex '^~/' $HOME/ -- $words[1])
    set -l answer ($program --complete $words[2..] "$word" 2>/dev/null)
    set -l flag (string match --regex -- '^--[a-z-]+=' "$word")
    set -l rest (string replace --regex -- '^--[a-z-]+=' '' "$word")
    switch "$answer[1]"
        case files
            set answer files (__fish_complete_path "$rest")
        case folders
            set answer folders (__fish_complete_directories "$rest")
    end
    string join \n -- "$flag"$answer[2..]
end
complete --command besom --no-files --arguments '(__besom_candidates)'
