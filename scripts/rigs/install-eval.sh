# shellcheck shell=bash
# The official harnesses of SWE-bench and Harbor, which have to accept our predictions and sample tasks.

export IRONHAND_HARNESSES=$RIGS/harnesses
modern_environment "$IRONHAND_HARNESSES" swebench==5.0.2 harbor==0.26.0
# Harbor needs a newer Compose than Debian's.
[ -x "$IRONHAND_HARNESSES/docker/bin/docker-compose" ] ||
    micromamba create -q -y -p "$IRONHAND_HARNESSES/docker" -c conda-forge docker-cli=29.5.2 docker-compose=5.5.1
