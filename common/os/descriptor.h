/* Descriptors that outlast a daemon: those of a ring's socket and of shared memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A number that tells shared memory from all other, in every process that has it; or 0. */
uint64_t descriptor_inode(int fd);
/* Makes `fd` another descriptor of what `other` is, at once for all threads. */
bool descriptor_replace(int fd, int other);
