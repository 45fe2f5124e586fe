#!/bin/busybox sh
# A guest's first process: sets the system up, then runs what machine.py sends over the console.
# A request is a line with a size, and a script of that size. The reply is a line with the mark,
# the exit status and the sizes of the script's two outputs, and then those outputs.
# shellcheck shell=dash
/bin/busybox --install -s /bin
export PATH=/bin:/usr/bin HOME=/tmp

mkdir -p /dev /etc /proc /run /sys /tmp /lib/modules
chmod 755 /
chmod 1777 /tmp
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t cgroup2 cgroup /sys/fs/cgroup
mkdir /dev/shm /dev/pts
chmod 1777 /dev/shm
mount -t devpts pts /dev/pts
ip link set lo up
printf '%s\n' root:x:0:0::/tmp:/bin/sh nobody:x:65534:65534::/tmp:/bin/sh >/etc/passwd
printf '%s\n' root:x:0: nogroup:x:65534: >/etc/group
for module in /early-modules/*.ko; do
	[ -f "$module" ] && insmod "$module"
done

dmesg -n 1
stty raw -echo
echo "@@reply 0 0 0"
while read -r size; do
	head -c "$size" >/run/request
	# What an earlier request left running keeps the old files, and cannot spoil this reply.
	rm -f /run/stdout /run/stderr
	sh /run/request </dev/null >/run/stdout 2>/run/stderr
	status=$?
	cp /run/stdout /run/reply
	stdout_size=$(stat -c %s /run/reply)
	cat /run/stderr >>/run/reply
	echo "@@reply $status $stdout_size $(($(stat -c %s /run/reply) - stdout_size))"
	cat /run/reply
done
