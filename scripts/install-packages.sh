#!/usr/bin/env bash
# install-packages.sh PURPOSE...: installs what is missing of those sections of packages.txt.
# What cannot be installed is only named, since builds and tests do without optional tools;
# under CI that is a failure.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

is_met() {
	local choice
	for choice in ${1//|/ }; do
		case $choice in
		command:*) command -v "${choice#command:}" >/dev/null && return ;;
		host:*) [[ $(dpkg --print-architecture) == "${choice#host:}" ]] && return ;;
		*) grep -qxF "$choice" <<<"$installed" && return ;;
		esac
	done
	return 1
}

# Prints the first choice of an entry that this distribution has.
first_available() {
	local choice
	for choice in ${1//|/ }; do
		if [[ $(LC_ALL=C apt-cache policy "$choice") == *"Candidate: "[0-9]* ]]; then
			echo "$choice"
			return
		fi
	done
	return 1
}

as_root() {
	if ((EUID == 0)); then
		"$@"
	elif [[ -t 0 ]]; then
		sudo "$@"
	else
		sudo --non-interactive "$@"
	fi
}

install() {
	local entry name names=() status=0
	((EUID == 0)) || command -v sudo >/dev/null || return
	# One unreachable source fails the update, though the others may be enough.
	as_root apt-get update -qq || as_root true || return
	for entry; do
		if name=$(first_available "$entry"); then
			names+=("$name")
		else
			say "This distribution has no ${entry%%|*}."
			status=1
		fi
	done
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
		--no-remove -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 "${names[@]}" >/dev/null &&
		return $status
}

listed=$(packages_for "$@")
mapfile -t entries <<<"$listed"
if ! command -v apt-get >/dev/null; then
	say "This needs your distribution's equivalents of these Debian packages: ${entries[*]%%|*}"
	exit 0
fi

installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p')
missing=()
for entry in "${entries[@]}"; do
	is_met "$entry" || missing+=("$entry")
done
((${#missing[@]})) || exit 0

say "Installing missing packages: ${missing[*]%%|*}"
if ! install "${missing[@]}"; then
	say "Not all could be installed. As root: apt-get install ${missing[*]%%|*}"
	[[ -z ${CI:-} ]] || exit 1
	say "Going on without them."
fi
