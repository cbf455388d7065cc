# shellcheck shell=bash
# The official harnesses of SWE-bench and Harbor, which have to accept our predictions and sample tasks.

export IRONHAND_HARNESSES=$RIGS/harnesses
modern_environment "$IRONHAND_HARNESSES" swebench==5.0.2 harbor==0.26.0
