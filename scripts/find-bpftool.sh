#!/bin/sh
# Prints the path of a bpftool that runs, or nothing. Ubuntu's first is a wrapper that refuses
# unless the running kernel's own tools are installed, though any version can make a skeleton.
for tool in "$(command -v bpftool)" /usr/sbin/bpftool /usr/lib/linux-tools*/bpftool \
	/usr/lib/linux-tools/*/bpftool; do
	if "$tool" version >/dev/null 2>&1; then
		echo "$tool"
		break
	fi
done
