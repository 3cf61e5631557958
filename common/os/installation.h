/* Files that were installed together with this code. */
#pragma once

/* The path of the file with this name under the prefix that holds this program or library. The
 * caller frees it. NULL if there is none. */
char *installation_find(const char *name);
