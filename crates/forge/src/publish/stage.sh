# shellcheck shell=bash disable=SC2154
# Stages every change in the repository, or prints why they are not fit to be committed.
# $files_of_keys has a path from this folder on each line. Inside the workspace, Landlock cannot hide those.
set -e
folder=$(git rev-parse --show-prefix)
cd "$(git rev-parse --show-toplevel)"
refuse() { echo "$1" && exit; }

while IFS= read -r -d '' path; do
    if grep -qs '^<<<<<<< ' -- "$path"; then refuse "A merge has left a conflict in $path."; fi
done < <(git diff -z --name-only --diff-filter=U)

# Bubblewrap puts a placeholder there. Above the workspace, Landlock makes it unreadable.
is_hidden() {
    [[ -f $1 && (/$1 == */.env* || $1 == *.env) ]] &&
        { ! head -c 1 -- "$1" &>/dev/null || grep -qs '^# Ironhand hides this file' -- "$1"; }
}
holds_keys() { [[ $1 == "$folder"* && $'\n'$files_of_keys$'\n' == *$'\n'"${1#"$folder"}"$'\n'* ]]; }
# Git takes a file for modified if it would now store its line endings otherwise.
is_untouched() {
    [ -f "$1" ] && [ "$(git hash-object --no-filters -- "$1")" = "$(git rev-parse -q --verify ":0:$1")" ] &&
        [ -z "$(git --literal-pathspecs diff --summary -- "$1")" ]
}
left_out=()
while IFS= read -r -d '' entry; do
    state=${entry:0:1} path=${entry:2}
    if [[ $path == */ ]]; then refuse "$path is a git repository of its own, whose files would not be pushed."; fi
    if is_hidden "$path" || holds_keys "$path" || [[ $state = '?' && /$path == */.env ]] ||
        { [ "$state" = C ] && is_untouched "$path"; }; then
        left_out+=(":(exclude,literal)$path")
    fi
done < <(git ls-files -z -t --modified --others --exclude-standard)
git add --all -- . "${left_out[@]}"
