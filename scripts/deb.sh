#!/usr/bin/env bash
# deb.sh [BUILD FOLDER]: makes dist/hotwait_VERSION_ARCH.deb, for this machine's distribution.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

build=${1:-build}
arch=$(dpkg --print-architecture)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/hotwait
umask 022

install_tree() {
	scripts/configure.sh "$build" --prefix /usr --libdir "lib/$(dpkg-architecture -qDEB_HOST_MULTIARCH)"
	ninja -C "$build"
	DESTDIR=$root meson install -C "$build" --no-rebuild --quiet
	find "$root" -type f \( -path '*/bin/hotwait' -o -name '*.so*' \) -exec strip --strip-unneeded {} +
	gzip -9n "$root"/usr/share/man/man1/*
	# Debian's zsh looks here, and only here, for packages' completions.
	mv "$root"/usr/share/zsh/{site-functions,vendor-completions}
}

# dpkg-shlibdeps insists on being in a source package.
library_dependencies() {
	: >"$work/debian/control"
	(cd "$work" && dpkg-shlibdeps -O "$root/usr/bin/hotwait") | sed 's/^shlibs:Depends=//'
}

install_tree
version=$("$build/hotwait" --version | cut -d' ' -f2)
mkdir -p "$root/DEBIAN" dist
depends=$(library_dependencies)
sed -e "s/@VERSION@/$version/; s/@ARCH@/$arch/; s/@DEPENDS@/$depends/" \
	-e "s/@SIZE@/$(du -sk "$root" | cut -f1)/" \
	-e "s/@MAINTAINER@/${DEBFULLNAME:-hotwait} <${DEBEMAIL:-root@localhost}>/" \
	packaging/control.in >"$root/DEBIAN/control"
echo "activate-noawait ldconfig" >"$root/DEBIAN/triggers"
dpkg-deb --root-owner-group --build "$root" "dist/hotwait_${version}_$arch.deb"
