#!/bin/sh
# Runs every fuzz target from its seed corpus, since `go test -fuzz` takes only
# one at a time. The argument is each target's share: a time or a count (5000x).
set -eu
cd "$(dirname "$0")/.."

grep -rEo --include='*_test.go' --exclude-dir=node_modules '^func Fuzz[A-Za-z0-9_]*' . | sort |
	while IFS=': ' read -r file _ target; do
		echo "$target in $(dirname "$file")"
		go test -run '^$' -fuzz "^$target\$" -fuzztime "$1" -fuzzminimizetime 100x "$(dirname "$file")" </dev/null
	done
