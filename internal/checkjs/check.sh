#!/bin/sh
# Type-checks the browser code against its JSDoc comments, as jsconfig.json says.
# It needs npm, and keeps TypeScript in the user's cache.
set -eu
cd "$(dirname "$0")/../.."

version=7.0.2
dir=${XDG_CACHE_HOME:-$HOME/.cache}/belfry/typescript-$version
tsc=$dir/node_modules/.bin/tsc
if [ ! -x "$tsc" ]; then
	echo "TypeScript $version is missing; installing it in $dir with npm" >&2
	npm install --prefix "$dir" --loglevel error --no-audit --no-fund --ignore-scripts "typescript@$version" >&2
fi
exec "$tsc" --project jsconfig.json
