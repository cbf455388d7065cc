# shellcheck shell=bash
# Other people's clients of the server: OpenHands' SDK, schemathesis, and readers of webhooks, metrics and traces.

export IRONHAND_CLIENTS=$RIGS/clients
modern_environment "$IRONHAND_CLIENTS" --compile-bytecode openhands-sdk==1.58.2 openhands-tools==1.58.2 \
    opentelemetry-proto prometheus-client schemathesis standardwebhooks
