#!/usr/bin/env bash
# Lints all code, tests included, and goes on after a finding so that one run shows them all.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/.tools/bin:$PATH

# golangci-lint caches findings by content, with their absolute paths. From a cache that another
# checkout filled, or that moved with this one, they would miss the path rules and nolint comments.
export GOLANGCI_LINT_CACHE=$PWD/.tools/lint-cache/${PWD//\//_}

for program in golangci-lint ruff shellcheck biome tsc javac; do
	command -v "$program" >/dev/null || {
		echo "lint: $program is missing: run make tools" >&2
		exit 1
	}
done

classes=$(mktemp -d)
trap 'rm -r "$classes"' EXIT
status=0

check() {
	echo "lint: $*"
	"$@" || status=1
}

# gofmt -d exits with 1 if it finds a difference. The glob leaves out .tools.
check gofmt -d ./*/
check go vet -tags interop ./...
for module in . integration/console integration/containers; do
	check env -C "$module" golangci-lint run --allow-parallel-runners
done
check ruff check --no-cache
check ruff format --no-cache --diff integration
check shellcheck .ci/run scripts/*.sh deploy/debian/{postinst,prerm,postrm}
check tsc --checkJs --strict --noEmit --project server/internal/admin/console
check env -C server/internal/admin/console biome ci --error-on-warnings
check env -C integration/chdb/testdata biome ci --error-on-warnings --config-path ../../../server/internal/admin/console
# Without -path, it warns of an optional jar that the manifest of Debian's zookeeper.jar names.
check javac -Xlint:all,-path -Werror -d "$classes" \
	-cp /usr/share/java/zookeeper.jar:/usr/share/java/curator-recipes.jar \
	integration/testdata/clients/*.java integration/internal/rig/testdata/*.java
exit "$status"
