#!/usr/bin/env bash
# configure.sh FOLDER [MESON OPTIONS]: sets a build folder up, or again. Quiet unless it fails.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

if [[ -f $1/build.ninja ]]; then
	set -- "$@" --reconfigure
fi
if ! log=$(meson setup "$@" 2>&1); then
	say "$log"
	exit 1
fi
