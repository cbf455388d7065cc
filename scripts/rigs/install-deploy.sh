# shellcheck shell=bash
# Helm and Compose. They come from conda-forge, so this needs micromamba.

export IRONHAND_DEPLOY=$RIGS/deploy
[ -x "$IRONHAND_DEPLOY/bin/helm" ] || micromamba create -q -y -p "$IRONHAND_DEPLOY" -c conda-forge kubernetes-helm docker-compose
