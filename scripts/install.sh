#!/usr/bin/env bash
# install.sh install|uninstall BUILD PREFIX LIBDIR: what the make targets of those names do.
# Meson installs into a staging folder, and the files found there are copied or removed. So removal
# needs no record of the installation, and under sudo only the last step runs as root.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

action=$1 build=$2 prefix=$3 libdir=$4
target=${DESTDIR:-}
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
umask 022

# Root's files in the build folder would stop the next make of whoever typed sudo.
as_builder() {
	if ((EUID == 0)) && [[ ${SUDO_UID:-} == "$(stat -c %u "$build")" ]]; then
		chown "$SUDO_UID" "$stage"
		sudo -u "#$SUDO_UID" -H "$@"
	else
		"$@"
	fi
}

staged() {
	find "$stage" -mindepth 1 "$@" -printf '/%P\n'
}

copy_files() {
	local file
	while read -r file; do
		mkdir -p "$target${file%/*}"
		# A running hotwait keeps the file that it has.
		cp --no-dereference --remove-destination "$stage$file" "$target$file"
	done < <(staged ! -type d)
	say "Installed hotwait under $target$prefix."
}

remove_files() {
	local file folder
	[[ -e $target$prefix/bin/hotwait ]] ||
		die "there is no $target$prefix/bin/hotwait; give the PREFIX that it was installed with"
	while read -r file; do
		rm -f "$target$file"
	done < <(staged ! -type d)
	while read -r folder; do
		if [[ $folder == "${prefix%/}"/*hotwait* && -d $target$folder ]]; then
			rmdir --ignore-fail-on-non-empty "$target$folder"
		fi
	done < <(staged -depth -type d)
	say "Removed hotwait from $target$prefix."
}

as_builder scripts/configure.sh "$build" --prefix "$prefix" --libdir "$libdir"
as_builder ninja -C "$build"
as_builder meson install -C "$build" --no-rebuild --quiet --destdir "$stage"
case $action in
install) copy_files ;;
uninstall) remove_files ;;
*) die "the action is install or uninstall, not '$action'" ;;
esac
if ((EUID == 0)) && [[ -z $target && $prefix == /usr* ]] && command -v ldconfig >/dev/null; then
	ldconfig
fi
