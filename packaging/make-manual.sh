#!/bin/sh
# make-manual.sh PROGRAM TEMPLATE PAGE: writes PAGE.gz, with what the program says of itself in
# place of the template's lines @USAGE@, @COMMANDS@ and @OPTIONS@.
set -eu
program=$1

verbatim() {
    echo .nf
    sed -e 's/\\/\\e/g' -e 's/-/\\-/g' -e 's/^/\\\&/'
    echo .fi
}

commands() {
    for command in $("$program" --help | sed -n 's/^  \([a-z][a-z]*\) .*/\1/p' | sort); do
        echo ".SS $command"
        "$program" "$command" --help | sed '/^Common options/,$d' | verbatim
    done
}

# --print-config gives each option as its description in comments, then "#NAME = DEFAULT".
options() {
    "$program" --print-config | sed -e 's/\\/\\e/g' -e 's/-/\\-/g' | awk '
        /^# / { text = text "\\&" substr($0, 3) "\n" }
        /^#[a-z]/ { printf ".TP\n.B %s\n%s", substr($0, 2), text; text = "" }'
}

version=$("$program" --version)
while IFS= read -r line; do
    case $line in
    @USAGE@) "$program" --help | verbatim ;;
    @COMMANDS@) commands ;;
    @OPTIONS@) options ;;
    .TH*) printf '%s "" "%s"\n' "$line" "$version" ;;
    *) printf '%s\n' "$line" ;;
    esac
done <"$2" >"$3"
gzip -9nf "$3"
