#!/bin/sh
# Builds the release archives, each with one static binary and the manual.
#
#   deploy/dist.sh [VERSION]
#
# VERSION defaults to what git describes. TARGETS picks the systems, and DIST
# the folder for the archives.
set -eu
cd "$(dirname "$0")/.."

version=${1:-$(git describe --tags --always --dirty)}
targets=${TARGETS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64}
dist=${DIST:-dist}

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$dist"

for target in $targets; do
	export CGO_ENABLED=0 GOOS="${target%/*}" GOARCH="${target#*/}"
	name=rollupd-$version-$GOOS-$GOARCH
	mkdir -p "$stage/$name/deploy"
	go build -trimpath -ldflags "-s -w -X main.version=$version" -o "$stage/$name/" ./cmd/rollupd
	cp -R README.md CHANGELOG.md LICENSE docs "$stage/$name/"
	cp deploy/alerts.yml deploy/rollupd.service "$stage/$name/deploy/"
	tar -czf "$dist/$name.tar.gz" -C "$stage" "$name"
	echo "$dist/$name.tar.gz"
done

cd "$dist"
shasum -a 256 "rollupd-$version"-*.tar.gz >"rollupd-$version.sha256"
