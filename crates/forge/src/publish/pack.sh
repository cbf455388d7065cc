# shellcheck shell=bash disable=SC2154
# Commits what is staged with $message, and prints the path of a bundle of all that the branch $base lacks, if anything.
# $known is that branch's latest commit, which the sandbox may not have.
set -e
git var GIT_AUTHOR_IDENT &>/dev/null || export GIT_{AUTHOR,COMMITTER}_{NAME=Ironhand,EMAIL=ironhand@localhost}
git diff --cached --quiet || git commit --quiet --no-verify --no-gpg-sign --message="$message" >&2
start=$(git merge-base HEAD "$known" 2>/dev/null || git merge-base HEAD "refs/remotes/origin/$base" 2>/dev/null) || {
    echo "its history has nothing in common with the branch $base" >&2
    exit 1
}
if [ "$start" != "$(git rev-parse HEAD)" ]; then
    bundle=$(mktemp)
    git bundle create --quiet "$bundle" "$start..HEAD" >&2
    echo "$bundle"
fi
