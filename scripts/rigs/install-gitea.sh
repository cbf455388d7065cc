# shellcheck shell=bash
# A real forge, which each test starts with services/gitea. It comes from conda-forge, so this needs micromamba.

export IRONHAND_GITEA=$RIGS/gitea
[ -x "$IRONHAND_GITEA/bin/gitea" ] || micromamba create -q -y -p "$IRONHAND_GITEA" -c conda-forge 'gitea=1.25'
