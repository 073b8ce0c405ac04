# Completion for besom, which works out the candidates itself.
_besom() {
    local line=${COMP_LINE:0:COMP_POINT} words answer candidate
    # COMP_WORDS will not do, since it is also split at = and :. Backslashes are to be undone.
    # shellcheck disable=SC2162
    read -a words <<<"$line"
    [[ $line == *[[:space:]] && $line != *\\? ]] && words+=("")
    mapfile -t answer < <("${1/#\~\//$HOME/}" --complete "${words[@]:1}" 2>/dev/null)
    case ${answer[0]-} in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    esac
    COMPREPLY=()
    for candidate in "${answer[@]:1}"; do
        printf -v candidate %q "${candidate%%$'\t'*}"
        COMPREPLY+=("$candidate")
    done
}
complete -F _besom besom
