#!/usr/bin/env bash
# Usage: isolated.sh with-podman.sh COMMAND ...
#
# Runs a command beside a podman service that has a store of its own, and so no images.
set -euo pipefail

dir=/run/podman-test # In the /run that isolated.sh takes away.
mkdir "$dir"
volumes=$(mktemp -d -p /var/tmp) # On a disk: in /run they would count as a container's memory.
trap 'rm -rf "$volumes"' EXIT
export CONTAINERS_CONF=$dir/containers.conf CONTAINERS_STORAGE_CONF=$dir/storage.conf DOCKER_HOST=unix://$dir/podman.sock
export TESTCONTAINERS_RYUK_DISABLED=true TESTCONTAINERS_HOST_OVERRIDE=127.0.0.1
export DISABLE_HC_SYSTEMD=true # There is no systemd here to run health checks, so the tests do.

cat >"$CONTAINERS_CONF" <<END
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"] # Its defaults can exceed the hard limits.
[engine]
runtime = "runc" # crun refuses hybrid cgroups.
cgroup_manager = "cgroupfs"
events_logger = "file"
volume_path = "$volumes"
[network]
network_config_dir = "$dir/networks"
END
cat >"$CONTAINERS_STORAGE_CONF" <<END
[storage]
driver = "overlay"
graphroot = "$dir/store"
runroot = "$dir/run"
END

podman system service --time=0 "$DOCKER_HOST" &
# Without an answer here, testcontainers-go would turn to the machine's own Docker.
until podman --url "$DOCKER_HOST" version >/dev/null 2>&1; do
	kill -0 $! || exit 1
	sleep 0.1
done
"$@"
