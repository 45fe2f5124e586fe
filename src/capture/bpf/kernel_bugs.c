#include "capture/bpf/kernel_bugs.h"

#include <stdlib.h>
#include <string.h>

struct version {
	unsigned long major, minor, patch;
};

/* Parts that are missing are 0. */
static struct version version_parse(const char *text)
{
	unsigned long parts[3] = { 0 };
	for (int i = 0; i < 3; i++) {
		char *end;
		parts[i] = strtoul(text, &end, 10);
		if (*end != '.')
			break;
		text = end + 1;
	}
	return (struct version){ parts[0], parts[1], parts[2] };
}

/*
 * Debian and its derivatives call every 6.1 kernel "6.1.0-N", and give the stable release in the
 * build's description: "#1 SMP Debian 6.1.76-1 (2024-02-01)", or with an epoch, "Debian 1:6.1.63".
 */
static struct version upstream_version(const struct utsname *system)
{
	struct version release = version_parse(system->release);
	const char *package = strstr(system->version, "Debian ");
	if (release.patch || !package)
		return release;
	package += strlen("Debian ");
	size_t digits = strspn(package, "0123456789");
	struct version source = version_parse(package + (package[digits] == ':' ? digits + 1 : 0));
	return source.major == release.major && source.minor == release.minor ? source : release;
}

/*
 * With CONFIG_HARDENED_USERCOPY, a copy from user memory to vmalloc space, which holds the BPF
 * ring and the interrupt stacks, takes vmap_area_lock. If the interrupted code holds that lock,
 * every CPU ends up spinning on it. Commit d319f344561d ("mm: Fix copy_from_user_nofault()") mends
 * that in 6.4, 6.3.10 and 6.1.36.
 *
 * The bug came with 5.19, as did the BPF helpers that we need. An older kernel that has those has
 * had much backported, and its version says nothing of either the bug or the fix.
 */
bool kernel_may_deadlock_on_user_reads(const struct utsname *system)
{
	struct version version = upstream_version(system);
	if (version.major != 6)
		return version.major < 6;
	return !(version.minor >= 4 || (version.minor == 3 && version.patch >= 10) ||
		 (version.minor == 1 && version.patch >= 36));
}
