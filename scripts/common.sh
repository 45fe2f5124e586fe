# What the scripts share. Source it; it moves to the top of the checkout.
# shellcheck shell=bash
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

say() {
	printf '%s\n' "$*" >&2
}

die() {
	say "$(basename "$0"): $*"
	exit 1
}

# Prints the entries of these sections of packages.txt, one a line and without spaces.
packages_for() {
	local purpose
	for purpose; do
		grep -qxF "[$purpose]" scripts/packages.txt || die "packages.txt has no [$purpose]"
		awk -v wanted="[$purpose]" '
			{ sub(/#.*/, ""); gsub(/[ \t]/, "") }
			/^\[/ { section = $0; next }
			$0 && section == wanted' scripts/packages.txt
	done | sort -u
}
