/* Finds and reads included files, where a compiler on this machine would find them. */
#pragma once

#include "sources.h"

/* Sets up sources->dirs and sources->options. */
cls_status search_init(struct sources *sources);
/* Finds the file that `includer` names, and enters it in sources->files. With `next`, this is
 * #include_next. Leaves `*found` NULL if there is none. */
cls_status search_file(struct sources *sources, const struct source_file *includer,
                       const struct include *include, bool next, struct source_file **found);
/* Whether it would find one. Nothing is read. */
bool search_has_file(const struct sources *sources, const struct source_file *includer,
                     const struct include *include, bool next);
/* Has the daemon hold `file`, which may be NULL for none, under `name`. Clears `*possible` if it
 * cannot, or if the name already stands for another. */
cls_status search_add_alias(struct sources *sources, const char *name,
                            const struct source_file *file, bool *possible);
