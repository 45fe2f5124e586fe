/* Which file a wait was on, or which one ended a poll, and what names it. */
#ifndef CAPTURE_BPF_KERNEL_FILES_H
#define CAPTURE_BPF_KERNEL_FILES_H

#include "capture/bpf/kernel/file_types.h"
#include "capture/bpf/kernel/stack.h"

#define PATH_STEPS_MAX 64
#define POLLED_MAX 16

enum { MODE_TYPE = 0170000, MODE_FIFO = 0010000, MODE_SOCKET = 0140000 };

static __always_inline struct file *file_at(struct task_struct *task, uint32_t fd)
{
	struct fdtable *table = task->files->fdt;
	struct file *file = NULL;
	if (fd < table->max_fds)
		bpf_probe_read_kernel(&file, sizeof(file), table->fd + fd);
	return file;
}

static __always_inline struct sock *sock_of(struct file *file)
{
	struct socket *socket = BPF_CORE_READ(file, private_data);
	return BPF_CORE_READ(socket, sk);
}

static __always_inline uint32_t file_type(struct file *file)
{
	return BPF_CORE_READ(file, f_inode, i_mode) & MODE_TYPE;
}

/* The thread has been woken, and is yet to take its events off the list. */
static __always_inline struct file *epoll_ready_file(struct file *epoll)
{
	struct eventpoll *poll = BPF_CORE_READ(epoll, private_data);
	struct epitem *item = NULL;
	if (!bpf_core_field_exists(poll->rdllist) || !bpf_core_field_exists(item->ffd.file))
		return epoll;
	char *first = BPF_CORE_READ(poll, rdllist.next);
	if (first == (char *)&poll->rdllist)
		return epoll;
	item = (void *)(first - bpf_core_field_offset(item->rdllink));
	return BPF_CORE_READ(item, ffd.file);
}

struct poll_search {
	struct task_struct *task;
	const uint64_t *entries; /* each a struct pollfd, which begins with the descriptor */
	struct file *found;
};

static long find_readable(uint32_t index, struct poll_search *search)
{
	uint32_t fd;
	if (bpf_probe_read_user(&fd, sizeof(fd), search->entries + index))
		return 1;
	struct file *file = file_at(search->task, fd);
	if (!file)
		return 0;
	struct sock *sock = sock_of(file);
	struct pipe_inode_info *pipe = BPF_CORE_READ(file, private_data);
	uint32_t type = file_type(file);
	if (type == MODE_SOCKET ?
		    BPF_CORE_READ(sock, sk_receive_queue.qlen) ||
			    BPF_CORE_READ(sock, sk_ack_backlog) :
		    type == MODE_FIFO && BPF_CORE_READ(pipe, head) != BPF_CORE_READ(pipe, tail))
		search->found = file;
	return search->found != NULL;
}

static __always_inline struct file *poll_ready_file(struct task_struct *task, const uint64_t *saved)
{
	struct poll_search search = { task, (const uint64_t *)saved_first_argument(saved) };
	uint32_t count = saved_argument(saved, 1), fd;
	if (count == 1)
		return bpf_probe_read_user(&fd, sizeof(fd), search.entries) ? NULL :
									      file_at(task, fd);
	bpf_loop(count < POLLED_MAX ? count : POLLED_MAX, find_readable, &search, 0);
	return search.found;
}

/* Any mapping of the file that a page fault is reading: they all have the same name. */
static __always_inline struct file *mapped_file(struct address_space *mapping)
{
	struct vm_area_struct *area = NULL;
	if (!bpf_core_field_exists(area->shared.rb) ||
	    !bpf_core_field_exists(mapping->i_mmap.rb_leftmost))
		return NULL;
	char *node = BPF_CORE_READ(mapping, i_mmap.rb_leftmost);
	area = (void *)(node - bpf_core_field_offset(area->shared.rb));
	return node ? BPF_CORE_READ(area, vm_file) : NULL;
}

static __always_inline void socket_describe(struct sock *sock, struct socket_facts *out)
{
	out->family = BPF_CORE_READ(sock, __sk_common.skc_family);
	out->is_stream = BPF_CORE_READ_BITFIELD_PROBED(sock, sk_type) == 1;
	out->is_listening = BPF_CORE_READ(sock, __sk_common.skc_state) == SOCKET_LISTENING;
	if (out->family == FAMILY_UNIX) {
		struct unix_sock *own = (void *)sock, *peer;
		if (!bpf_core_field_exists(own->addr))
			return;
		peer = BPF_CORE_READ(own, peer);
		struct unix_address *address = BPF_CORE_READ(own, addr);
		out->is_accepted = address && peer && out->is_stream;
		address = address ?: BPF_CORE_READ(peer, addr);
		uint64_t size = BPF_CORE_READ(address, len) - sizeof(uint16_t);
		barrier_var(size);
		if (size < sizeof(out->path))
			bpf_probe_read_kernel(out->path, size,
					      (char *)address +
						      bpf_core_field_offset(address->name) +
						      sizeof(uint16_t));
		return;
	}
	/* An accepted socket is a copy of its listener, whose backlog it keeps. */
	out->is_accepted =
		out->is_stream && !out->is_listening && BPF_CORE_READ(sock, sk_max_ack_backlog);
	out->local_port = BPF_CORE_READ(sock, __sk_common.skc_num);
	out->peer_port = __builtin_bswap16(BPF_CORE_READ(sock, __sk_common.skc_dport));
	if (out->family == FAMILY_INET) {
		bpf_core_read(out->local, 4, &sock->__sk_common.skc_rcv_saddr);
		bpf_core_read(out->peer, 4, &sock->__sk_common.skc_daddr);
	} else if (bpf_core_field_exists(sock->__sk_common.skc_v6_daddr)) {
		bpf_core_read(out->local, 16, &sock->__sk_common.skc_v6_rcv_saddr);
		bpf_core_read(out->peer, 16, &sock->__sk_common.skc_v6_daddr);
	}
}

struct path_walk {
	struct file_record *record;
	struct dentry *dentry, *root_dentry;
	struct vfsmount *mount, *root_mount;
};

static long path_step(uint32_t index, struct path_walk *walk)
{
	struct file_record *record = walk->record;
	struct dentry *dentry = walk->dentry;
	struct vfsmount *visible = walk->mount;
	struct mount *mount = NULL;
	uint32_t offset = bpf_core_field_offset(mount->mnt);
	mount = (void *)((char *)visible - offset);
	bool at_mount = dentry == BPF_CORE_READ(visible, mnt_root);
	struct mount *parent = BPF_CORE_READ(mount, mnt_parent);
	record->is_rooted = (dentry == walk->root_dentry && visible == walk->root_mount) ||
			    (at_mount && parent == mount);
	uint64_t size = record->names_size;
	if (record->is_rooted || size > FILE_NAMES_BYTES)
		return 1;
	if (at_mount) {
		walk->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		walk->mount = (void *)((char *)parent + offset);
		return 0;
	}
	long added = bpf_probe_read_kernel_str(record->names + size, FILE_NAME_BYTES,
					       BPF_CORE_READ(dentry, d_name.name));
	record->names_size += added > 0 ? added : 0;
	walk->dentry = BPF_CORE_READ(dentry, d_parent);
	/* A pipe, a socket and an eventfd are in no folder. */
	return walk->dentry == dentry;
}

static __always_inline struct file *waited_file(struct task_struct *task,
						const struct thread_account *account,
						enum hook_kind hook)
{
	const uint64_t *saved = task_saved_registers(task);
	if (saved_syscall(saved) < 0)
		return account->fault_pc == saved[SAVED_PC] ?
			       mapped_file((void *)account->fault_mapping) :
			       NULL;
	if (saved_is_in_poll(saved))
		return hook == FROM_SWEEP ? NULL : poll_ready_file(task, saved);
	struct file *file = (void *)account->file;
	uint64_t name = 0;
	bpf_probe_read_kernel(&name, sizeof(name), BPF_CORE_READ(file, f_path.dentry, d_name.name));
	return name == 0x6f70746e6576655b /* "[eventpo" */ ? epoll_ready_file(file) : file;
}

/* Tells of the file ahead of the wait's own record, whose `head` it shares. */
static __always_inline void file_record_write(struct task_struct *task,
					      const struct thread_account *account,
					      const struct record_head *head, enum hook_kind hook)
{
	struct file *file = account->notes.task_state && !account->notes.futex.address &&
					    !account->kernel_lock ?
				    waited_file(task, account, hook) :
				    NULL;
	struct file_record *record = file ? bpf_ringbuf_reserve(&ring, sizeof(*record), 0) : NULL;
	if (!record)
		return;
	__builtin_memset(record, 0, offsetof(struct file_record, names));
	record->head = *head;
	record->head.kind = RECORD_FILE;
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	record->inode = BPF_CORE_READ(inode, i_ino);
	record->mode = BPF_CORE_READ(inode, i_mode);
	record->device = BPF_CORE_READ(inode, i_rdev);
	struct pipe_inode_info *pipe = BPF_CORE_READ(file, private_data);
	record->is_hung_up = (record->mode & MODE_TYPE) == MODE_FIFO &&
			     (!BPF_CORE_READ(pipe, readers) || !BPF_CORE_READ(pipe, writers));
	if ((record->mode & MODE_TYPE) == MODE_SOCKET) {
		socket_describe(sock_of(file), &record->socket);
	} else {
		struct path_walk walk = { record, BPF_CORE_READ(file, f_path.dentry),
					  BPF_CORE_READ(task, fs, root.dentry),
					  BPF_CORE_READ(file, f_path.mnt),
					  BPF_CORE_READ(task, fs, root.mnt) };
		bpf_loop(PATH_STEPS_MAX, path_step, &walk, 0);
	}
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

#endif
