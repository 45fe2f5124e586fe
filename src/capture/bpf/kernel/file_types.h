/* As types.h, for what lies behind an open file. */
#ifndef CAPTURE_BPF_KERNEL_FILE_TYPES_H
#define CAPTURE_BPF_KERNEL_FILE_TYPES_H

#include "capture/bpf/kernel/types.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct fs_struct {
	struct path root;
};

struct address_space {
	struct {
		void *rb_leftmost;
	} i_mmap;
};

struct list_head {
	void *next;
};

struct eventpoll {
	struct list_head rdllist;
};

struct epitem {
	struct list_head rdllink;
	struct {
		struct file *file;
	} ffd;
};

struct pipe_inode_info {
	unsigned int head, tail, readers, writers;
};

struct in6_addr {
	uint8_t bytes[16];
};

struct sock {
	struct {
		uint32_t skc_daddr, skc_rcv_saddr;
		uint16_t skc_dport, skc_num, skc_family;
		uint8_t skc_state;
		struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
	} __sk_common;
	struct {
		uint32_t qlen;
	} sk_receive_queue;
	uint16_t sk_type;
	uint32_t sk_ack_backlog, sk_max_ack_backlog;
};

struct socket {
	struct sock *sk;
};

struct unix_address {
	int len;
	struct sockaddr_un {
		uint16_t sun_family;
	} name[1];
};

struct unix_sock {
	struct unix_address *addr;
	struct unix_sock *peer;
};

#pragma clang attribute pop

#endif
