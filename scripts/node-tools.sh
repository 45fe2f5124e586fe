#!/usr/bin/env bash
# Installs the npm packages of tests/extra, unless they are there. Among them is Node itself, as
# the Firefox Profiler's loader and ESLint want a newer one than distributions have.
# As with the system's packages, a failure is fatal only under CI.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"
cd tests/extra

stamp=node_modules/.installed
cmp -s package-lock.json $stamp && exit 0

say "Installing the npm packages in tests/extra"
if npm ci --loglevel=error >&2; then
	cp package-lock.json $stamp
else
	[[ -z ${CI:-} ]] || exit 1
	say "Going on without them."
fi
