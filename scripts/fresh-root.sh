#!/usr/bin/env bash
# fresh-root.sh [--as-root] [SUITE]: proves that `make run` and `make test` work for an ordinary user
# on a minimal Debian that has only make, sudo and a copy of the last commit; then that hotwait
# installs, runs and goes again, by make and as a package. It needs root, and takes packages from this
# machine's first Debian source, or from MIRROR. Nothing is left behind.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

((EUID == 0)) || die "debootstrap needs root"
scripts/install-packages.sh fresh-root

user=newcomer
if [[ ${1:-} == --as-root ]]; then
	user=root
	shift
fi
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

as_user() {
	say "=== $1"
	in_root "setpriv --reuid $user --regid $user --init-groups --reset-env sh -ec 'cd ~/hotwait; $1'"
}

unshare --mount debootstrap --variant=minbase --include=make,sudo "$suite" "$root" ${mirror:+"$mirror"}
cp /etc/hosts "$root/etc/"
apt-config dump Acquire::http >"$root/etc/apt/apt.conf.d/proxy"
printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d" # packages start no services
chmod +x "$root/usr/sbin/policy-rc.d"
in_root "id $user >/dev/null 2>&1 || useradd --create-home $user"
echo "$user ALL=(ALL) NOPASSWD: ALL" >"$root/etc/sudoers.d/$user"
git archive --prefix=hotwait/ HEAD | in_root "tar -x -C ~$user && chown -R $user: ~$user"

profile='cd /tmp; cp ~/hotwait/build/examples/cache .; hotwait ./cache; hotwait locks | grep cache_lock'
is_gone='! find /usr -name "*hotwait*" | grep .'
as_user 'make run'
as_user 'make test'
as_user "sudo make install; make; $profile"
as_user "sudo make uninstall; $is_gone"
as_user "make deb; sudo apt-get install -qq --no-install-recommends ./dist/hotwait_*.deb; $profile"
as_user "sudo apt-get purge -qq hotwait; $is_gone"
say "All of it works for $user on a fresh $suite."
