#!/usr/bin/env bash
# Usage: isolated.sh COMMAND ...
#
# Runs a command with a network, a /run and a process table of its own. It can reach
# nothing outside, and its bridges, mounts and processes end with it.
set -euo pipefail

((EUID == 0)) || exec sudo --preserve-env env "PATH=$PATH" "$0" "$@"
exec unshare --net --mount --pid --mount-proc --kill-child \
	sh -ec 'ip link set lo up; mount -t tmpfs run /run; "$@"' isolated "$@"
