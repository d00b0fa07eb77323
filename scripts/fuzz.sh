#!/usr/bin/env bash
# Runs every fuzz target in turn: fuzz.sh TIME [WORKERS [PART OF A NAME]].
set -euo pipefail
cd "$(dirname "$0")/.."

targets=$(grep -rEo --include='*_test.go' "^func Fuzz\w*${3:-}\w*" . | sort)
failed=
while IFS=' :' read -r file _ target; do
	echo "== $target"
	go test "$(dirname "$file")" -run '^$' -fuzz "^$target\$" -fuzztime "$1" -fuzzminimizetime 100x ${2:+-parallel "$2"} ||
		failed+=" $target"
done <<<"$targets"
if [[ $failed ]]; then
	echo "failed:$failed; each input is now in its package's testdata/fuzz, where 'make test' runs it" >&2
	exit 1
fi
