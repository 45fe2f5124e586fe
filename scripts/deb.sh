#!/usr/bin/env bash
# deb.sh BUILD: makes dist/hotwait_VERSION_ARCH.deb for this machine's distribution, with that
# distribution's compiler flags, in a build folder of its own.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

build=$1
arch=$(dpkg --print-architecture)
libdir=lib/$(dpkg-architecture -qDEB_HOST_MULTIARCH)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/hotwait
umask 022

install_tree() {
	eval "$(DEB_BUILD_MAINT_OPTIONS='hardening=+all optimize=-lto' dpkg-buildflags --export=sh)"
	scripts/configure.sh "$build" --prefix /usr --libdir "$libdir" --buildtype plain -Db_pie=true \
		-Dtests=disabled
	ninja -C "$build"
	meson install -C "$build" --no-rebuild --quiet --destdir "$root"
}

follow_debian_policy() {
	local page
	find "$root/usr/$libdir" -type f -name '*.so*' -exec chmod 644 {} +
	find "$root" -type f \( -path '*/bin/hotwait' -o -name '*.so*' \) \
		-exec strip --strip-unneeded --remove-section=.comment {} +
	strip --strip-debug --enable-deterministic-archives "$root/usr/$libdir/libhotwait.a"
	find "$root/usr/share/man" -type f -exec gzip -9n {} +
	for page in "$root"/usr/share/man/man3/*.3; do
		ln -s "$(readlink "$page").gz" "$page.gz"
		rm "$page"
	done
	# Debian's zsh looks here, and only here, for packages' completions.
	mv "$root"/usr/share/zsh/{site-functions,vendor-completions}
}

# dpkg-shlibdeps insists on being in a source package.
library_dependencies() {
	: >"$work/debian/control"
	mkdir -p "$root/DEBIAN"
	(cd "$work" && dpkg-shlibdeps -O "$root/usr/bin/hotwait") | sed 's/^shlibs:Depends=//'
}

maintainer() {
	if [[ -n ${DEBEMAIL:-} ]]; then
		echo "${DEBFULLNAME:-hotwait} <$DEBEMAIL>"
	else
		git log -1 --format='%an <%ae>' 2>/dev/null || echo "hotwait <$(id -un)@$(uname -n)>"
	fi
}

fill_in() {
	local text name
	text=$(<"packaging/deb/$1.in")
	for name in "${!values[@]}"; do
		text=${text//@$name@/"${values[$name]}"}
	done
	echo "$text"
}

describe_package() {
	install -Dm644 packaging/deb/copyright "$root/usr/share/doc/hotwait/copyright"
	install -Dm644 packaging/deb/lintian-overrides "$root/usr/share/lintian/overrides/hotwait"
	fill_in changelog | gzip -9n >"$root/usr/share/doc/hotwait/changelog.gz"
	install -Dm755 -t "$root/DEBIAN" packaging/deb/{postinst,prerm,postrm}
	fill_in control >"$root/DEBIAN/control"
	fill_in shlibs >"$root/DEBIAN/shlibs"
	echo "activate-noawait ldconfig" >"$root/DEBIAN/triggers"
	(cd "$root" && find usr -type f -exec md5sum {} + | sort -k2) >"$root/DEBIAN/md5sums"
}

install_tree
follow_debian_policy
declare -A values=([ARCH]=$arch)
values[VERSION]=$("$build/hotwait" --version | cut -d' ' -f2)
values[DEPENDS]=$(library_dependencies)
values[SIZE]=$(du -sk "$root" | cut -f1)
values[MAINTAINER]=$(maintainer)
values[DATE]=$(date -R ${SOURCE_DATE_EPOCH:+-d "@$SOURCE_DATE_EPOCH"})
describe_package
mkdir -p dist
dpkg-deb --root-owner-group --build "$root" "dist/hotwait_${values[VERSION]}_$arch.deb"
