# shellcheck shell=bash
# seed_TARGET FOLDER writes a target's first inputs, with the programs in $BUILD. They are real
# files, kept small. What needs a missing tool or privilege is left out.

seed_recording() {
	local method work
	work=$(mktemp -d)
	gcc -O2 -g -pthread -o "$work/mutex" tests/programs/mutex.c
	for method in bpf perf timer; do
		"$BUILD/hotwait" record -q --capture "$method" -o "$1/$method" -- "$work/mutex" 3
	done
	gcc -O2 -pthread -o "$work/jit" tests/programs/jit.c
	"$BUILD/hotwait" record -q -F 50 -o "$1/generated" -- env -C "$work" ./jit dump
	"$BUILD/hotwait" record -q -o "$1/pipeline" -- sh -c 'sleep 0.01 | cat'
	"$BUILD/hotwait" record -q -e page-faults/period=20/,sched:sched_process_exec -o "$1/events" -- true
	rm -r "$work"
}

seed_archive() {
	local format
	for format in ustar pax gnu; do
		tar -cf "$1/$format" --format=$format -b 1 .flake8 .gitignore \
			--transform "s|^.flake8|root/$(printf 'long/%.0s' {1..30})../a|" \
			--transform 's|^.gitignore|hotwait.data|'
	done
	"$BUILD/hotwait" record -q -o "$1/recording" -- true
	tar -cf - -b 1 -C "$1" --transform 's|.*|hotwait.data|' --remove-files recording |
		zstd -q -o "$1/packed"
}

seed_events() {
	local text padding number=0
	for text in '{cycles:u,instructions}:S,r1a,mem:0x10/8:w' 'cpu/event=0x3c,edge,period=9/pp' \
		'cpu/mem-loads,ldlat=30,name=slow/,cs/freq=9/' 'imc/reads/,cpu_core/cycles/k' \
		'big/cpu_cycles/,L1-dcache-load-misses:P' 'sched:sched_*,UOPS:ANY:u' \
		'CPU_CYCLES:100000:0:1:1,TIMER:9' '0-3,8'; do
		# The length chooses the machine.
		for padding in '' ' ' '  '; do
			number=$((number + 1))
			echo -n "$text$padding" >"$1/list-$number"
		done
	done
	printf 'name: e\nID: 1\nformat:\n' >"$1/format"
	printf '\tfield:%s;\toffset:%s;\tsize:%s;\tsigned:1;\n' '__data_loc char[] text' 0 4 \
		'int numbers[2]' 4 8 'char comm[16]' 12 16 'void * at' 28 8 '__rel_loc u8[] b' 36 4 >>"$1/format"
}

seed_perf_data() {
	local record=(perf record -q -N --no-bpf-event)
	# As root, perf mounts tracefs and leaves it so.
	((EUID)) || record=(unshare --mount "${record[@]}")
	"${record[@]}" -B -e cpu-clock -g --switch-events -o "$1/file" true
	"${record[@]}" -B -e cpu-clock -z -o - true >"$1/compressed"
	"${record[@]}" -B -e cpu-clock --call-graph dwarf,64 -o - true >"$1/pipe"
	"${record[@]}" -e cpu-clock -F 500 --buildid-mmap -k mono --sample-cpu -s -o "$1/ids" \
		sh -c 'true & sleep 0.001'
	"${record[@]}" -e cpu-clock -o "$1/listed-ids" true
	"${record[@]}" -B -e '{cpu-clock,page-faults}:S' -d -W -o "$1/group" true
	"${record[@]}" -B -e sched:sched_switch,sched:sched_process_exec -g -o "$1/tracepoints" sleep 0.001
	"${record[@]}" -B -e sched:sched_switch -o - sleep 0.001 >"$1/tracepoints-pipe"
}

seed_python() {
	local layout
	for layout in {0..6}; do
		printf '%b' "\\0$layout" >"$1/$layout"
	done
}

seed_symbol_files() {
	printf '%s\n' '1000 80 LazyCompile:*f a.js:1' '0x2000 0x10 Lp/C;::m' '4000 8 py::f:/a.py' \
		'8000 9 JS:~g /a.js:3:4' '10000 20 int p.C.m(int, java.lang.String)' >"$1/map"
	{
		printf '0000000000001000 T _text\n0000000000002000 t _RNvC1a1f\t[module]\n'
		head -20 /proc/kallsyms
	} >"$1/kallsyms"
	echo -n 'probe+0x1f/0x80 [module]' >"$1/printed"
	local work
	work=$(mktemp -d)
	gcc -O2 -pthread -o "$work/jit" tests/programs/jit.c
	gcc -O2 -Iinclude -o "$work/agent" tests/programs/agent_jit.c -L"$BUILD/lib/opagent" -lopagent
	(cd "$work" && ./jit dump >/dev/null)
	JITDUMPDIR=$work LD_LIBRARY_PATH=$BUILD/lib/opagent "$work/agent"
	find "$work" -name '*.dump' -exec cp {} "$1" ';'
	rm -r "$work"
}

# library FILE TARGET [FLAGS]
library() {
	clang --target="$2" -O2 -ffreestanding -nostdlib -fuse-ld=lld -o "$1" tests/fuzz/seeds/library.c \
		-Wl,-z,norelro,-z,max-page-size=16,--build-id,--unresolved-symbols=ignore-all,-e,main "${@:3}"
}

seed_unwind() {
	local target
	for target in x86_64-linux-gnu i686-linux-gnu aarch64-linux-gnu {arm,thumb}v7-linux-gnueabihf; do
		library "$1/$target" "$target" -fPIC -shared -s -funwind-tables
		library "$1/$target-debug" "$target" -gline-tables-only -fno-unwind-tables -fno-asynchronous-unwind-tables
		library "$1/$target-bare" "$target" -s -fno-unwind-tables -fno-asynchronous-unwind-tables -fno-omit-frame-pointer
		library "$1/$target-go" "$target" -s -DGO
	done
	gcc -shared -nostdlib -s -Wl,-z,norelro,-z,noseparate-code -o "$1/operators" tests/fuzz/seeds/operators.s
	for target in gcc 'gcc -m32' aarch64-linux-gnu-gcc arm-linux-gnueabihf-gcc{,' -marm'}; do
		$target -O2 -s -funwind-tables -pthread -Wl,-z,norelro,-z,noseparate-code \
			-o "$1/${target// /}" tests/programs/unwinding.c
	done
}

# with_own_package FILE FLAG: a library that holds the sections of its own dwp file.
with_own_package() {
	local name
	clang -O2 -fPIC -c "$2" -gsplit-dwarf -ffunction-sections -o "$1.o" tests/fuzz/seeds/library.c
	clang -shared -nostdlib -fuse-ld=lld -Wl,-z,norelro,-z,max-page-size=16 -o "$1" "$1.o"
	llvm-dwp -o "$1.dwp" "$1.dwo"
	for name in .debug_{{info,abbrev,str,str_offsets,rnglists}.dwo,cu_index}; do
		objcopy --dump-section "$name=$1.part" "$1.dwp" "$1.o"
		[[ ! -f $1.part ]] || objcopy --add-section "$name=$1.part" "$1"
		rm -f "$1.part"
	done
	rm -f "$1".{o,dwo,dwp}
}

seed_binary() {
	local target flags
	for target in x86_64-linux-gnu i686-linux-gnu aarch64{,_be}-linux-gnu thumbv7-linux-gnueabihf; do
		library "$1/$target" "$target" -fPIC -shared -g
		library "$1/$target-go" "$target" -s -DGO
	done
	for flags in -gdwarf-4 '-g -gz' '-g -gz=zlib-gnu' '-g -Wl,--compress-debug-sections=zstd' \
		'-s -fcf-protection -Wl,-z,ibtplt' '-g -gsplit-dwarf'; do
		# shellcheck disable=SC2086
		gcc -O2 -fPIC -shared -nostdlib -Wl,-z,norelro,-z,noseparate-code $flags \
			-o "$1/gcc${flags// /}" tests/fuzz/seeds/library.c
	done
	rm -f "$1"/*.dwo
	for flags in -gdwarf-4 -gdwarf-5; do
		with_own_package "$1/split$flags" "$flags"
	done
	cp "$1/x86_64-linux-gnu" "$1/linked"
	xz -k "$1/linked"
	objcopy -S --add-gnu-debuglink="$1/x86_64-linux-gnu" --add-section .gnu_debugdata="$1/linked.xz" "$1/linked"
	rm "$1/linked.xz"
}
