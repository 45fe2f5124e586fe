#!/usr/bin/env bash
# fresh-root.sh [SUITE]: proves that `make run` and `make test` work on a minimal Debian that has
# only make and a copy of the last commit. It needs root, and takes packages from this machine's
# first Debian source, or from MIRROR. Nothing is left behind.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

((EUID == 0)) || die "debootstrap needs root"
scripts/install-packages.sh fresh-root

suite=${1:-bookworm}
# shellcheck disable=SC2016 # apt's own placeholder
mirror=${MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)}
root=$(mktemp -d /var/tmp/hotwait-root-XXXXXX)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"

# Mounts are made in a namespace of their own, and so end with the command.
in_root() {
	# shellcheck disable=SC2016 # for the inner shell
	unshare --mount sh -ec '
		mount --rbind "$0" "$0"
		for folder in dev proc sys; do mount --rbind /$folder "$0/$folder"; done
		exec chroot "$0" env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root sh -ec "$1"
	' "$root" "$1"
}

unshare --mount debootstrap --variant=minbase --include=make "$suite" "$root" ${mirror:+"$mirror"}
cp /etc/hosts "$root/etc/"
apt-config dump Acquire::http >"$root/etc/apt/apt.conf.d/proxy"
printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d" # packages start no services
chmod +x "$root/usr/sbin/policy-rc.d"
git archive --prefix=hotwait/ HEAD | tar -x -C "$root/root"

in_root 'cd /root/hotwait && make run && make test'
say "make run and make test work on a fresh $suite."
