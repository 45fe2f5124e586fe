#include "run/probes/return_sites.h"

#include "base/clock.h"
#include "unwind/exits.h"

/* Each uprobe takes the kernel tens of milliseconds to remove. */
#define SITES_MOST 32

enum site_state { SITE_NOTED, SITE_PLACED, SITE_ARMED, SITE_REFUSED };

struct return_site {
	uint64_t return_address;
	uint32_t pid;
	enum site_state state;
	struct landing landing;
	struct probe_place place;
	uint64_t armed_ns;
};

void return_sites_deinit(struct return_sites *sites)
{
	vector_deinit(&sites->sites);
	modules_deinit(&sites->modules);
}

bool return_sites_note(struct return_sites *sites, const struct probe_hit *entry)
{
	vector_for_each(site, &sites->sites)
		if (site->return_address == entry->return_address && site->pid == entry->pid)
			return false;
	sites->has_overflowed = sites->sites.count == SITES_MOST;
	if (!sites->has_overflowed)
		vector_push(&sites->sites, { entry->return_address, entry->pid });
	return !sites->has_overflowed;
}

static struct module *module_of(struct modules *modules, const struct return_site *site)
{
	vector_for_each(module, modules)
		if (module->pid == site->pid &&
		    site->return_address - module->map.start < module->map.size)
			return module;
	return NULL;
}

static void place(struct return_sites *sites, struct return_site *site)
{
	if (site->state != SITE_NOTED)
		return;
	if (!module_of(&sites->modules, site)) {
		modules_deinit(&sites->modules);
		modules_list(site->pid, &sites->modules);
	}
	struct module *module = module_of(&sites->modules, site);
	site->state = SITE_REFUSED;
	if (!module || !module_open(module))
		return;
	uint64_t address = site->return_address - module->bias;
	struct exit_search search = module_exit_search(module, address);
	if (landing_find(&search, address, &site->landing) &&
	    module_place(module, site->landing.address, sites->cookie, &site->place))
		site->state = SITE_PLACED;
}

bool return_sites_are_cheap(struct return_sites *sites)
{
	if (sites->has_overflowed)
		return false;
	vector_for_each(site, &sites->sites) {
		place(sites, site);
		if (site->state == SITE_REFUSED || !site->landing.is_emulated ||
		    !site->landing.is_private)
			return false;
	}
	return true;
}

bool return_sites_arm(struct return_sites *sites)
{
	bool all_armed = true;
	vector_for_each(site, &sites->sites) {
		place(sites, site);
		if (site->state == SITE_PLACED) {
			struct error *err =
				sites->prober->ops->add(sites->prober, site->pid, &site->place);
			site->state = error_discard(err) ? SITE_REFUSED : SITE_ARMED;
			site->armed_ns = clock_now_ns();
		}
		all_armed &= site->state == SITE_ARMED;
	}
	return all_armed;
}

void return_sites_pair(const struct return_sites *sites, struct pairing *pairing,
		       struct probe_hit hit)
{
	vector_for_each(site, &sites->sites) {
		if (site->state != SITE_ARMED || site->place.address != hit.pc ||
		    site->pid != hit.pid)
			continue;
		hit.return_address = site->return_address;
		hit.stack_pointer -= (uint64_t)(int64_t)site->landing.stack_moved;
		/* Where only a new call leads here, that call has replaced any that was missed. */
		bool is_certain = site->landing.is_private && site->landing.is_direct &&
				  pairing->reentry == REENTRY_REPLACES;
		pairing_exit(pairing, &hit, is_certain ? 0 : site->armed_ns);
		return;
	}
}
