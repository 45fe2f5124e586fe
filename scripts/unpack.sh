#!/usr/bin/env bash
# unpack.sh amd64|arm64|armhf sysroot|userland|python|kernel: unpacks Debian's packages for that
# architecture into the cache, once, and prints the folder. It needs no root and installs nothing.
#
# The packages come from this machine's apt sources, or from the .list or .sources file that
# HOTWAIT_APT_SOURCES names: Ubuntu's own have no ARM packages, and other kernels.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

(($# == 2)) || die "usage: unpack.sh amd64|arm64|armhf sysroot|userland|python|kernel"
arch=$1
part=$2
cache=${XDG_CACHE_HOME:-$HOME/.cache}/hotwait/$arch
state=$cache/apt

# Gives apt a state of its own, in which nothing is installed, and none of the machine's hooks.
prepare_apt() {
	mkdir -p "$state"/{lists/partial,archives/partial,empty}
	: >"$state/status"
	cat >"$state/apt.conf" <<-END
		#clear APT::Architectures;
		#clear APT::Update::Post-Invoke;
		#clear APT::Update::Post-Invoke-Success;
		APT::Architecture "$arch";
		APT::Architectures { "$arch"; };
		APT::Install-Recommends "false";
		APT::Sandbox::User "$(id -un)";
		Acquire::Languages "none";
		Acquire::Retries "3";
		Debug::NoLocking "true";
		Dir::Cache "$state";
		Dir::Cache::pkgcache "pkgcache.bin";
		Dir::State "$state";
		Dir::State::status "$state/status";
	END
	if [[ -n ${HOTWAIT_APT_SOURCES:-} ]]; then
		cat >>"$state/apt.conf" <<-END
			Dir::Etc::SourceList "$HOTWAIT_APT_SOURCES";
			Dir::Etc::SourceParts "$state/empty";
		END
	fi
	apt-get -c "$state/apt.conf" -qq update ||
		die "no $arch packages here; name a file of Debian's sources in HOTWAIT_APT_SOURCES"
}

# Downloads the kernel alone, without the tools that would install it.
download_kernel() {
	local image
	image=$(apt-cache -c "$state/apt.conf" depends "$packages" |
		awk '/Depends: linux-image/ { print $2 }')
	[[ $image ]] || die "no $packages here; name a file of Debian's sources in HOTWAIT_APT_SOURCES"
	(cd "$state/archives" && apt-get -c "$state/apt.conf" -qq download "$image")
}

download_with_dependencies() {
	# shellcheck disable=SC2086 # one word for each package
	apt-get -c "$state/apt.conf" -qq --download-only install $packages
}

unpack_into() {
	local root=$1 file link
	mkdir "$root"
	for file in "$state"/archives/*.deb; do
		dpkg-deb -x "$file" "$root"
	done
	# Absolute links would lead out, to this machine's files.
	find "$root" -type l -lname '/*' | while read -r link; do
		ln -sfnr "$root$(readlink "$link")" "$link"
	done
	if [[ $part == kernel ]]; then
		PATH=$PATH:/sbin depmod -b "$root" "$(ls "$root/lib/modules")"
	fi
}

if [[ $part == kernel ]]; then
	packages=linux-image-${arch/armhf/armmp}
else
	packages=$(packages_for "$part")
fi
folder=$cache/$part-$(cksum <<<"$packages" | cut -d' ' -f1)

if [[ ! -d $folder ]]; then
	mkdir -p "$cache"
	exec {lock}>"$cache/lock"
	flock "$lock"
fi
if [[ ! -d $folder ]]; then
	say "Fetching the $arch $part into $cache"
	rm -rf "$folder.partial" "$state/archives"
	prepare_apt >&2
	if [[ $part == kernel ]]; then download_kernel; else download_with_dependencies; fi >&2
	unpack_into "$folder.partial"
	mv "$folder.partial" "$folder"
	rm -rf "$state/archives"
fi
echo "$folder"
