#!/bin/sh
# Builds the release archives and their checksums, for "make dist".
set -eu
cd "$(dirname "$0")/.."

out=${DIST:-dist}
platforms=${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}
version=${VERSION:-$(git describe --tags --always --dirty || true)}
case $version in '' | *[!A-Za-z0-9._+-]*)
	echo "\"$version\" is not a version: set VERSION to one such as v1.2.3" >&2
	exit 2
esac

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$out"

for platform in $platforms; do
	os=${platform%/*} arch=${platform#*/}
	name=belfry_${version}_${os}_$arch
	echo "Building $name.tar.gz"
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -o "$stage/$name/belfry" \
		-ldflags "-s -w -X $(go list -m)/trigger-service/internal/cli.release=$version" ./trigger-service/cmd/belfry
	mkdir -p "$stage/$name/deploy/monitoring"
	cp deploy/monitoring/rules.yml deploy/monitoring/dashboard.json "$stage/$name/deploy/monitoring"
	cp -R docs "$stage/$name"
	cp -R deploy/kubernetes deploy/rabbitmq deploy/systemd "$stage/$name/deploy"
	tar -czf "$out/$name.tar.gz" -C "$stage" "$name"
done

cd "$out"
sum=$(command -v sha256sum || echo 'shasum -a 256')
$sum belfry_"$version"_*.tar.gz >SHA256SUMS
