#compdef besom
# Completion for besom, which works out the candidates itself.
_besom() {
    local -a answer candidates
    answer=("${(@f)$(${~words[1]} --complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
    compset -P 1 '--[a-z-]##='
    case $answer[1] in
    files) _files ;;
    folders) _files -/ ;;
    *)
        candidates=("${(@)${(@)answer[2,-1]//:/\\:}/$'\t'/:}")
        _describe besom candidates
        ;;
    esac
}

# It is either loaded from $fpath at its first use, or sourced.
if [[ $funcstack[1] == _besom ]]; then
    _besom "$@"
else
    compdef _besom besom
fi
