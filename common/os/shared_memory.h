/* Memory that two processes share and neither can shrink under the other. Only Linux has it, and
 * elsewhere asking for it fails with CLS_E_UNSUPPORTED. */
#pragma once

#include "common/base/error.h"

#include <stdbool.h>
#include <stddef.h>

/* Creates, seals and maps `size` zero bytes. The caller closes `fd` and unmaps `memory`. */
cls_status memfd_make(const char *name, size_t size, int *fd, void **memory, struct error *error);
/* Maps a peer's descriptor, if it is a memfd of at least `size` bytes that cannot shrink. */
cls_status memfd_map(int fd, size_t size, void **memory, struct error *error);

/* Private pages of zeros, or NULL. With `lazily`, they cost nothing until they are touched. */
void *pages_map(size_t size, bool lazily);
/* For any memory from this file. Accepts NULL. */
void pages_unmap(void *memory, size_t size);
