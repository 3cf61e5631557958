/* Where the system keeps things, and what its C library does not offer in a standard way. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The files in which the system may keep its CAs. The list ends in NULL. */
extern const char *const system_ca_files[];
/* Calls `take` with each root certificate, as DER, that the system trusts for servers and keeps
 * outside such files. */
void system_visit_cas(void (*take)(const unsigned char *der, size_t size, void *argument),
                      void *argument);

/* The name of the ICD's file, or NULL on a system that has no ICD. */
extern const char *const system_icd_file;
/* The ICD's real path, which the caller frees, or NULL. */
char *system_find_icd(void);
/* Makes the programs that this one starts load the ICD. With `vendors` NULL they see no other
 * driver. Otherwise they also see this machine's own, which on Linux that folder must name. False
 * with errno set if it fails. */
bool system_direct_loader(const char *icd, const char *vendors);

/* strtod, whatever locale the program has set. */
double system_parse_real(const char *text, char **end);
/* For memory from aligned_alloc, which Windows cannot give to free. */
void system_free_aligned(void *memory);
