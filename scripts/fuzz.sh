#!/usr/bin/env bash
# fuzz.sh BUILD SECONDS [TARGET...]: runs each target of tests/fuzz, or those, for so long, and says
# how many of its parser's lines its corpus reaches. With 0 seconds it only says that.
# What they learn and what they find stays in BUILD-fuzz/corpus and BUILD-fuzz/found.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=tests/fuzz/seeds/make.sh
. tests/fuzz/seeds/make.sh

BUILD=$(realpath "$1")
folder=$1-fuzz counting=$1-fuzz-coverage seconds=$2
targets=("${@:3}")

# The sources that each target is about, as a pattern under src/.
declare -A parsers=(
	[archive]='load/(archive|tar_reader)'
	[binary]='symbol/(binary|elf_image|inflate|symbol_table|plt|go_lines|dwarf_.*)'
	[events]='event/(parse|resolve|pmu|generic|cpus|tracepoint)'
	[goroutines]='runtime/go/goroutine'
	[hotspot]='runtime/hotspot/.*'
	[perf_data]='capture/(perfdata/.*|perf/decode)'
	[python]='runtime/python/(code|lines|locks|objects|python)'
	[recording]='profile/(chunk|profile|samples|table)'
	[scripts]='runtime/(placement|(v8|ruby|php)/.*)'
	[symbol_files]='symbol/(jit|jit_name|kallsyms)'
	[unwind]='unwind/.*'
)
((${#targets[@]})) || mapfile -t targets < <(printf '%s\n' "${!parsers[@]}" | sort)

# build FOLDER [MESON OPTIONS]
build() {
	CC=clang scripts/configure.sh "$@" -Db_lundef=false
	ninja -C "$1" fuzzers
}

fuzz() {
	local corpus=$folder/corpus/$1 limits=(-max_total_time="$seconds" -timeout=20)
	if [[ ! -d $corpus ]]; then
		mkdir -p "$corpus" "$folder/found"
		"seed_$1" "$corpus" &>/dev/null || true
	fi
	[[ $1 != events ]] || limits+=(-max_len=512)
	say "fuzzing $1"
	"$folder/tests/fuzz/fuzz_$1" "${limits[@]}" -verbosity=0 -print_final_stats=1 \
		-artifact_prefix="$folder/found/$1-" "$corpus"
}

report_coverage() {
	local program=$counting/tests/fuzz/fuzz_$1 counts=$counting/$1
	LLVM_PROFILE_FILE=$counts.raw "$program" -runs=0 "$folder/corpus/$1" &>"$counts.log"
	llvm-profdata merge -o "$counts.counts" "$counts.raw"
	llvm-cov export -format=lcov -summary-only -instr-profile="$counts.counts" "$program" |
		awk -F: -v target="$1" -v wanted="src/${parsers[$1]}[.]c$" '
			$1 == "SF" { counted = $2 ~ wanted }
			counted { sum[$1] += $2 }
			END { printf "%s: %d of %d lines\n", target, sum["LH"], sum["LF"] }'
}

if ((seconds)); then
	build "$folder" -Db_sanitize=address,undefined -Doptimization=1 \
		-Dc_args='-fsanitize=fuzzer-no-link -fno-sanitize-recover=all'
	for target in "${targets[@]}"; do
		fuzz "$target"
	done
fi
export LLVM_PROFILE_FILE=/dev/null # for what the build itself runs
build "$counting" -Doptimization=0 -Dc_link_args=-fprofile-instr-generate \
	-Dc_args='-fsanitize=fuzzer-no-link -fprofile-instr-generate -fcoverage-mapping'
for target in "${targets[@]}"; do
	report_coverage "$target"
done
