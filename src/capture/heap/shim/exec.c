/*
 * The hooks that start and end programs. The shim is a file of the recorder's in /proc, which is
 * out of reach once the recorder has gone, or the process has changed its user or its root. The
 * next program's loader would then complain, or load what a later process of that pid has there. So
 * these take the shim out of LD_PRELOAD first.
 */
#include <fcntl.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/heap/shim/shim.h"
#include "capture/heap/shim/system.h"

typedef char *const *strings;
typedef int spawn_function(int *pid, const char *path, const void *actions, const void *attributes,
			   strings arguments, strings environment);

static struct {
	int (*execve)(const char *path, strings arguments, strings environment);
	int (*execvpe)(const char *path, strings arguments, strings environment);
	int (*fexecve)(int fd, strings arguments, strings environment);
	spawn_function *posix_spawn, *posix_spawnp;
	int (*system)(const char *command);
	void *(*popen)(const char *command, const char *mode);
	void (*_exit)(int status);
} next;

static uint64_t own_inode;

/* Of the file at the shim's path, or 0. */
static uint64_t read_inode(void)
{
	struct stat64 status = { 0 };
#ifdef SYS_fstatat64
	SYSTEM_CALL(SYS_fstatat64, AT_FDCWD, shim.self.path, &status);
#else
	SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, shim.self.path, &status);
#endif
	return status.st_ino;
}

void exec_hooks_start(void)
{
#define FIND(name) next.name = symbol_find_next(#name, NULL)
	FIND(execve);
	FIND(execvpe);
	FIND(fexecve);
	FIND(posix_spawn);
	FIND(posix_spawnp);
	FIND(system);
	FIND(popen);
	FIND(_exit);
	own_inode = read_inode();
}

/* access() asks as the real user and without capabilities, as the next program will be. */
static bool is_within_reach(void)
{
	return ring_is_open() && read_inode() == own_inode &&
	       !SYSTEM_CALL(SYS_faccessat, AT_FDCWD, shim.self.path, R_OK);
}

/* Writes separators over the path, which needs no memory. */
static void withdraw_if_needed(strings environment)
{
	shim_require();
	for (strings setting = environment; setting && *setting; setting++) {
		if (!text_after(*setting, "LD_PRELOAD=") || is_within_reach())
			continue;
		for (char *at = *setting; *at; at++) {
			const char *end = text_after(at, shim.self.path);
			if (end && (!*end || *end == ':' || *end == ' '))
				__builtin_memset(at, ':', (size_t)(end - at));
		}
	}
}

HOOK(int, execve, const char *path, strings arguments, strings environment)
{
	withdraw_if_needed(environment);
	return next.execve(path, arguments, environment);
}

HOOK(int, execvpe, const char *path, strings arguments, strings environment)
{
	withdraw_if_needed(environment);
	return next.execvpe(path, arguments, environment);
}

HOOK(int, fexecve, int fd, strings arguments, strings environment)
{
	withdraw_if_needed(environment);
	return next.fexecve(fd, arguments, environment);
}

HOOK(int, execv, const char *path, strings arguments)
{
	return hook_execve(path, arguments, environ);
}

HOOK(int, execvp, const char *path, strings arguments)
{
	return hook_execvpe(path, arguments, environ);
}

static int exec_list(typeof(hook_execve) *exec, const char *path, char *first, va_list rest,
		     bool has_environment)
{
	va_list counted;
	va_copy(counted, rest);
	size_t count = 1;
	for (char *word = first; word; word = va_arg(counted, char *))
		count++;
	va_end(counted);
	char **arguments = __builtin_alloca(count * sizeof(*arguments));
	for (size_t i = 0; i < count; i++)
		arguments[i] = i ? va_arg(rest, char *) : first;
	return exec(path, arguments, has_environment ? va_arg(rest, strings) : environ);
}

#define LIST_HOOK(name, exec, has_environment)                                    \
	HOOK(int, name, const char *path, char *first, ...)                       \
	{                                                                         \
		va_list rest;                                                     \
		va_start(rest, first);                                            \
		int result = exec_list(exec, path, first, rest, has_environment); \
		va_end(rest);                                                     \
		return result;                                                    \
	}

LIST_HOOK(execl, hook_execve, false)
LIST_HOOK(execle, hook_execve, true)
LIST_HOOK(execlp, hook_execvpe, false)

#define SPAWN_HOOK(name)                                                                         \
	HOOK(int, name, int *pid, const char *path, const void *actions, const void *attributes, \
	     strings arguments, strings environment)                                             \
	{                                                                                        \
		withdraw_if_needed(environment);                                                 \
		return next.name(pid, path, actions, attributes, arguments, environment);        \
	}

SPAWN_HOOK(posix_spawn)
SPAWN_HOOK(posix_spawnp)

HOOK(int, system, const char *command)
{
	withdraw_if_needed(environ);
	return next.system(command);
}

HOOK(void *, popen, const char *command, const char *mode)
{
	withdraw_if_needed(environ);
	return next.popen(command, mode);
}

/* It runs no destructors. */
HOOK(void, _exit, int status)
{
	shim_require();
	frames_await_naming();
	next._exit(status);
}
