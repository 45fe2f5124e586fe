#!/usr/bin/env bash
# fuzz.sh BUILD SECONDS [TARGET...]: runs each target of tests/fuzz, or those, for so long.
# What they learn and what they find stays in BUILD-fuzz/corpus and BUILD-fuzz/found.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

build=$1 folder=$1-fuzz seconds=$2
targets=("${@:3}")
((${#targets[@]})) || targets=(archive binary events perf_data recording symbol_files unwind)

BUILD=$(realpath "$build")
# shellcheck source=tests/fuzz/seeds/make.sh
. tests/fuzz/seeds/make.sh

CC=clang scripts/configure.sh "$folder" -Db_sanitize=address,undefined -Db_lundef=false \
	-Doptimization=1 -Dc_args='-fsanitize=fuzzer-no-link -fno-sanitize-recover=all'
ninja -C "$folder" fuzzers
mkdir -p "$folder/found"
for target in "${targets[@]}"; do
	corpus=$folder/corpus/$target
	if [[ ! -d $corpus ]]; then
		mkdir -p "$corpus"
		"seed_$target" "$corpus" &>/dev/null || true
	fi
	say "fuzzing $target"
	limits=()
	[[ $target != events ]] || limits=(-max_len=512)
	"$folder/tests/fuzz/fuzz_$target" "${limits[@]}" -max_total_time="$seconds" -timeout=20 \
		-verbosity=0 -print_final_stats=1 -artifact_prefix="$folder/found/$target-" "$corpus"
done
