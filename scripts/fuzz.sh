#!/usr/bin/env bash
# fuzz.sh BUILD SECONDS [TARGET...]: runs each target of tests/fuzz, or those, for so long.
# What they learn and what they find stays in BUILD-fuzz/corpus and BUILD-fuzz/found.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

build=$1 folder=$1-fuzz seconds=$2
targets=("${@:3}")
((${#targets[@]})) || targets=(archive events perf_data recording symbol_files unwind)

# Each writes first inputs into $1. One that needs a missing tool leaves them out.
seed_recording() {
	"$build/hotwait" record -q -o "$1/true" -- true
}

seed_archive() {
	tar -cf "$1/ustar" --format=ustar -b 1 meson_options.txt
	tar -cf "$1/pax" --format=pax -b 1 --transform "s|^|$(printf 'long/%.0s' {1..60})|" .flake8
}

seed_events() {
	echo -n '{cycles:u,instructions}:S,cpu/event=0x3c,period=9/pp,r1a,mem:0x10/8:w' >"$1/list"
	printf 'name: e\nID: 1\nformat:\n\tfield:%s;\toffset:%s;\tsize:4;\tsigned:1;\n' \
		'__data_loc char[] text' 0 'int numbers[2]' 4 >"$1/format"
}

seed_perf_data() {
	local record=(perf record -q -N -B --no-bpf-event -e cpu-clock)
	# As root, perf mounts tracefs and leaves it so.
	((EUID)) || record=(unshare --mount "${record[@]}")
	"${record[@]}" -g --switch-events -o "$1/file" true
	"${record[@]}" -z -o - true >"$1/compressed"
	"${record[@]}" --call-graph dwarf,64 -o - true >"$1/pipe"
}

seed_symbol_files() {
	printf '1000 80 LazyCompile:*f a.js:1\n0x2000 0x10 Lp/C;::m\n' >"$1/map"
	printf '0000000000001000 T _text\n0000000000002000 t f\t[module]\n' >"$1/kallsyms"
	printf 'DTiJ\1\0\0\0\50\0\0\0%028d' 0 >"$1/dump"
}

seed_unwind() {
	local compiler
	for compiler in gcc 'gcc -m32' aarch64-linux-gnu-gcc arm-linux-gnueabihf-gcc{,' -marm'}; do
		$compiler -O2 -s -funwind-tables -pthread -Wl,-z,norelro,-z,noseparate-code \
			-o "$1/${compiler// /}" tests/programs/unwinding.c
	done
}

CC=clang scripts/configure.sh "$folder" -Db_sanitize=address,undefined -Db_lundef=false \
	-Doptimization=1 -Dc_args='-fsanitize=fuzzer-no-link -fno-sanitize-recover=all'
ninja -C "$folder" fuzzers
mkdir -p "$folder/found"
for target in "${targets[@]}"; do
	corpus=$folder/corpus/$target
	if [[ ! -d $corpus ]]; then
		mkdir -p "$corpus"
		"seed_$target" "$corpus" 2>/dev/null || true
	fi
	say "fuzzing $target"
	"$folder/tests/fuzz/fuzz_$target" -max_total_time="$seconds" -timeout=20 -verbosity=0 \
		-print_final_stats=1 -artifact_prefix="$folder/found/$target-" "$corpus"
done
