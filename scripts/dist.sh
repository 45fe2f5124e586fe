#!/usr/bin/env bash
# dist.sh amd64|arm64|armhf [NINJA TARGET...]: builds dist/hotwait-ARCH, static and stripped,
# against Debian's libraries for that architecture. Further targets stay in build-ARCH.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

arch=${1:-}
[[ -f cross/$arch.ini ]] || die "the architecture is one of amd64, arm64 and armhf, not '$arch'"
shift
triplet=$(sed -n "s/^prefix = '\(.*\)-'$/\1/p" "cross/$arch.ini")
sysroot=$(scripts/unpack.sh "$arch" sysroot)
build=build-$arch
PATH=/usr/lib/ccache:$PATH

describe_sysroot() {
	cat <<-END
		[properties]
		needs_exe_wrapper = true
		sys_root = '$sysroot'
		pkg_config_libdir = ['$sysroot/usr/lib/$triplet/pkgconfig', '$sysroot/usr/share/pkgconfig']

		[built-in options]
		c_args = ['--sysroot=$sysroot']
		c_link_args = ['--sysroot=$sysroot', '-L$sysroot/usr/lib/$triplet']
	END
}

# Guest tests run side by side, and each asks for its build.
exec {lock}<"cross/$arch.ini"
flock "$lock"

# Meson reads cross files only once, so another sysroot means starting again.
if [[ ! -f $build/build.ninja ]] || ! describe_sysroot | cmp -s - "$build/sysroot.ini"; then
	rm -rf "$build"
	mkdir "$build"
	describe_sysroot >"$build/sysroot.ini"
	scripts/configure.sh "$build" --cross-file "cross/$arch.ini" --cross-file "$build/sysroot.ini" \
		-Dstatic=true -Dlibcurl=disabled -Ddebuginfod=disabled -Dtests=disabled \
		-Ddebug=false -Doptimization=2
fi
ninja -C "$build" -j "$(nproc)" hotwait "$@"

mkdir -p dist
"$triplet-strip" -o "$build/stripped" "$build/hotwait"
mv "$build/stripped" "dist/hotwait-$arch"
echo "dist/hotwait-$arch: $(stat -c %s "dist/hotwait-$arch") bytes"
