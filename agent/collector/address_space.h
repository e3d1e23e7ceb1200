/* address_space.h: which module a process has at each address.
 *
 * The kernel reports no unmapping, so a mapping lasts until another covers it. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    uint64_t start;
    uint64_t end;
    uint64_t offset; /* in the file, of `start` */
    struct Module *module;
} Mapping;

/* A GArray of Mapping, in order of address and without overlaps. */
typedef GArray AddressSpace;

AddressSpace *address_space_new(void);

/* Adds a mapping, cutting away what it covers. */
void address_space_map(AddressSpace *space, Mapping mapping);

/* NULL if nothing is known there. */
const Mapping *address_space_find(const AddressSpace *space, uint64_t address);
