#!/usr/bin/env bash
# lint.sh [CHECK...]: runs those checks, or all, and names the ones that failed.
# lint.sh --format: lays the C sources out instead.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

checks=(layout layers flake8 mypy shellcheck eslint gcc clang unused tidy)

# Prints the project's files that match these patterns.
files() {
	local pattern
	for pattern; do
		find . \( -path './build*' -o -path ./dist -o -name .git -o -name node_modules \) \
			-prune -o -type f -name "$pattern" -printf '%P\n'
	done | sort
}

c_files() {
	files '*.c' '*.h' '*.cpp'
}

# build_with COMPILER OPTIMIZATION TARGET...
build_with() {
	local folder=build-lint-$1 compiler=$1
	command -v ccache >/dev/null && compiler="ccache $1"
	CC=$compiler scripts/configure.sh "$folder" -Dwerror=true -Ddebug=false -Doptimization="$2" &&
		ninja -C "$folder" -k 0 "${@:3}" | sed '/^\[[0-9]*\/[0-9]*\]\|^ninja: [En]/d'
}

check_layout() {
	c_files | xargs clang-format --dry-run --Werror
}

check_layers() {
	python3 scripts/check_layers.py
}

check_flake8() {
	flake8
}

check_mypy() {
	files '*.py' | grep -E '^(scripts|bench|src|tests/oracle)/|^tests/(run|guests/(images|machine|qemu))\.py$' |
		MYPYPATH=tests/guests:bench xargs mypy --strict --explicit-package-bases --cache-dir build-lint-mypy --no-error-summary
}

check_shellcheck() {
	files '*.sh' | xargs shellcheck -x .ci/run packaging/deb/{postinst,prerm,postrm}
}

check_eslint() {
	files '*.js' | PATH=$PWD/tests/extra/node_modules/.bin:$PATH \
		xargs eslint --config tests/extra/eslint.config.js --max-warnings 0
}

# Some of gcc's warnings come from its optimizer; clang's do not.
check_gcc() {
	build_with gcc 2 all unit-tests
}

check_clang() {
	build_with clang 0 all unit-tests
}

check_unused() {
	build_with clang 0 all && python3 scripts/check_unused.py build-lint-clang
}

# Whatever the build compiles, but for generated files.
check_tidy() {
	build_with clang 0 all || return
	sed -n 's|^ *"file": "\.\./\(.*\.c\)",*$|\1|p' build-lint-clang/compile_commands.json | sort -u |
		xargs -P "$(nproc)" -n 4 clang-tidy -p build-lint-clang --quiet 2>&1 |
		sed '/ warnings* generated\.$/d'
}

if [[ ${1:-} == --format ]]; then
	c_files | xargs clang-format -i
	exit
fi

failed=()
for check in "${@:-${checks[@]}}"; do
	[[ " ${checks[*]} " == *" $check "* ]] || die "no check '$check'; there are: ${checks[*]}"
	say "lint: $check"
	"check_$check" || failed+=("$check")
done
((${#failed[@]} == 0)) || die "failed: ${failed[*]}"
