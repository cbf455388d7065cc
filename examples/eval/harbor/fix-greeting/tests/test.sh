#!/bin/bash
reward=0
[ "$(greet moon)" = 'Hello, moon!' ] && reward=1
echo "{\"reward\": $reward}" >/logs/verifier/reward.json
