#include "capture/bpf/type_excerpt.h"

#include <bpf/btf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/map.h"
#include "base/vector.h"

struct excerpt {
	struct btf *kernel, *out;
	struct btf *names; /* a copy of the program's, since a search changes it */
	struct index_map copies; /* by the id in the kernel */
	int status; /* the first failure, as a negative errno */
};

static void excerpt_deinit(struct excerpt *excerpt)
{
	btf__free(excerpt->kernel);
	btf__free(excerpt->out);
	btf__free(excerpt->names);
	index_map_deinit(&excerpt->copies);
}

/* Newer kernels let the file be mapped. Reading it takes a system call for each page. */
static struct btf *load_kernel_types(void)
{
	AUTO(fd_close) int fd = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);
	struct stat file;
	void *bytes = fd < 0 || fstat(fd, &file) != 0 ?
			      MAP_FAILED :
			      mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return btf__parse_raw(KERNEL_BTF);
	struct btf *types = btf__new(bytes, (uint32_t)file.st_size);
	munmap(bytes, (size_t)file.st_size);
	return types;
}

static int checked(struct excerpt *excerpt, int result)
{
	if (result < 0 && !excerpt->status)
		excerpt->status = result;
	return MAX(result, 0);
}

static const char *name_at(const struct excerpt *excerpt, uint32_t offset)
{
	return btf__name_by_offset(excerpt->kernel, offset);
}

static bool is_wanted(const struct excerpt *excerpt, uint32_t name_offset)
{
	return btf__find_str(excerpt->names, name_at(excerpt, name_offset)) > 0;
}

static int copy_type(struct excerpt *excerpt, uint32_t id);

/* A member without a name may hold one that is wanted. */
static int copy_struct(struct excerpt *excerpt, const struct btf_type *type)
{
	const struct btf_member *members = btf_members(type);
	AUTO(mem_free) int *copies = mem_alloc(btf_vlen(type), sizeof(*copies));
	for (uint32_t i = 0; i < btf_vlen(type); i++)
		if (!members[i].name_off || is_wanted(excerpt, members[i].name_off))
			copies[i] = copy_type(excerpt, members[i].type);

	int id = (btf_is_union(type) ? btf__add_union : btf__add_struct)(
		excerpt->out, name_at(excerpt, type->name_off), type->size);
	for (uint32_t i = 0; i < btf_vlen(type) && id > 0; i++)
		if (copies[i])
			checked(excerpt,
				btf__add_field(excerpt->out, name_at(excerpt, members[i].name_off),
					       copies[i], btf_member_bit_offset(type, i),
					       btf_member_bitfield_size(type, i)));
	return id;
}

static int copy_array(struct excerpt *excerpt, const struct btf_array *array)
{
	int index = copy_type(excerpt, array->index_type), item = copy_type(excerpt, array->type);
	return btf__add_array(excerpt->out, index, item, array->nelems);
}

/* Returns its id in the excerpt, or 0. What a pointer points to has no bearing on any place. */
static int copy_type(struct excerpt *excerpt, uint32_t id)
{
	id = (uint32_t)checked(excerpt, btf__resolve_type(excerpt->kernel, id));
	const uint32_t *known = index_map_find(&excerpt->copies, id);
	if (known || !id)
		return known ? (int)*known : 0;

	const struct btf_type *type = btf__type_by_id(excerpt->kernel, id);
	int copy;
	if (btf_is_composite(type))
		copy = copy_struct(excerpt, type);
	else if (btf_is_array(type))
		copy = copy_array(excerpt, btf_array(type));
	else if (btf_is_ptr(type))
		copy = btf__add_ptr(excerpt->out, 0);
	else
		copy = btf__add_type(excerpt->out, excerpt->kernel, type);
	copy = checked(excerpt, copy);
	*index_map_insert(&excerpt->copies, id, NULL) = (uint32_t)copy;
	return copy;
}

struct error *type_excerpt_write(const struct btf *own, int fd)
{
	uint32_t size;
	const void *bytes = btf__raw_data(own, &size);
	AUTO(excerpt_deinit) struct excerpt excerpt = { 0 };
	excerpt.names = btf__new(bytes, size);
	excerpt.out = btf__new_empty();
	excerpt.kernel = load_kernel_types();
	if (!excerpt.names || !excerpt.out || !excerpt.kernel)
		return error_from_errno(errno, "reading %s", KERNEL_BTF);

	for (uint32_t id = 1, count = btf__type_cnt(excerpt.kernel); id < count; id++) {
		const struct btf_type *type = btf__type_by_id(excerpt.kernel, id);
		if (btf_is_struct(type) && is_wanted(&excerpt, type->name_off))
			copy_type(&excerpt, id);
	}
	bytes = btf__raw_data(excerpt.out, &size);
	if (excerpt.status || !bytes)
		return error_from_errno(-excerpt.status ?: ENOMEM, "copying types from %s",
					KERNEL_BTF);
	return fd_write_all(fd, bytes, size);
}
