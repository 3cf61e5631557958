# shellcheck shell=bash
# Completes clserve and clserved from their own --help, and otherwise completes file names.

_clserve_options() {
    "$@" --help 2>/dev/null | grep -oE -- '--[a-z][a-z-]*' | sort -u
}

_clserve_words() {
    local program=$1 word=$2 previous=$3 commands command='' given
    commands=$("$program" --help 2>/dev/null | sed -n 's/^  \([a-z][a-z]*\) .*/\1/p')
    for given in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ -z $command && $'\n'$commands$'\n' == *$'\n'"$given"$'\n'* ]] && command=$given
    done
    if [[ $previous == --device ]]; then
        echo gpu cpu
    elif [[ $word == -* ]]; then
        _clserve_options "$program" ${command:+"$command"}
    elif [[ -z $command && $previous != --* ]]; then
        echo "$commands"
    fi
}

_clserved_words() {
    local program=$1 word=$2 previous=$3
    if [[ $previous == --set ]]; then
        "$program" --print-config | sed -n 's/^#\([a-z_]*\) =.*/\1=/p'
    elif [[ $previous == token ]]; then
        echo add list revoke
    elif [[ $word == -* ]]; then
        _clserve_options "$program"
    elif ((COMP_CWORD == 1)); then
        echo token
    fi
}

_clserve() {
    mapfile -t COMPREPLY < <(compgen -W "$("_${1##*/}_words" "$@")" -- "$2")
    [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace 2>/dev/null
}

complete -o default -F _clserve clserve clserved
