#include "proto/consistency.h"

static bool all_below(const uint32_t *indexes, size_t count, size_t bound)
{
    for (size_t i = 0; i < count; i++)
        if (indexes[i] >= bound)
            return false;
    return true;
}

bool topology_is_consistent(const void *body)
{
    const Pb__Topology *topology = body;
    const size_t pus = topology->n_pu_os;
    return topology->n_core == pus && topology->n_core_os == pus && topology->n_package == pus &&
           topology->n_numa == pus;
}

static bool module_is_consistent(const Pb__ProfileModule *module)
{
    return module->key.len > 0 && module->key.len <= MODULE_KEY_MAX_BYTES &&
           module->n_address_steps == module->n_address_samples;
}

/* Call only once the sites before `site` have been checked. */
static size_t site_depth(const Pb__NodeProfile *profile, const Pb__Site *site)
{
    size_t depth = 1;
    for (; site->has_parent; site = profile->sites[site->parent])
        depth++;
    return depth;
}

static bool site_is_consistent(const Pb__NodeProfile *profile, size_t index)
{
    const Pb__Site *site = profile->sites[index];
    return site->module < profile->n_modules && site->category < CATEGORY_COUNT &&
           (!site->has_loop || site->has_function) &&
           (!site->has_parent || (site->has_loop && site->parent < index &&
                                  site_depth(profile, site) <= LOOP_MAX_DEPTH));
}

static bool thread_is_consistent(const Pb__Thread *thread, size_t sites)
{
    return thread->n_sites == thread->n_site_samples && thread->n_pus == thread->n_pu_samples &&
           all_below(thread->sites, thread->n_sites, sites);
}

static bool timeline_is_consistent(const Pb__Timeline *timeline)
{
    return timeline->interval_ns > 0 && timeline->categories > 0 &&
           timeline->n_samples % timeline->categories == 0 &&
           timeline->n_samples / timeline->categories <= TIMELINE_MAX_INTERVALS;
}

bool profile_is_consistent(const void *body)
{
    const Pb__NodeProfile *profile = body;
    for (size_t i = 0; i < profile->n_modules; i++)
        if (!module_is_consistent(profile->modules[i]))
            return false;
    for (size_t i = 0; i < profile->n_sites; i++)
        if (!site_is_consistent(profile, i))
            return false;
    for (size_t i = 0; i < profile->n_threads; i++)
        if (!thread_is_consistent(profile->threads[i], profile->n_sites))
            return false;
    return profile->sample_ns > 0 &&
           (!profile->timeline || timeline_is_consistent(profile->timeline));
}

bool stacks_are_consistent(const void *body)
{
    const Pb__Stacks *stacks = body;
    uint64_t entries = 0;
    for (size_t i = 0; i < stacks->n_depths; i++) {
        if (stacks->depths[i] == 0)
            return false;
        entries += stacks->depths[i];
    }
    return stacks->n_depths == stacks->n_weights && entries == stacks->n_stack_frames &&
           all_below(stacks->stack_frames, stacks->n_stack_frames, stacks->n_frames);
}
