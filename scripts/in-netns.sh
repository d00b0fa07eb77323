#!/usr/bin/env bash
# Runs a command in a new network namespace, whose only interface is its own loopback.
set -euo pipefail
exec unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh "$@"
