/* Asks the device's compiler what a kernel's types are. These block, and run without the session's
 * lock, on the builder's queue. */
#pragma once

#include "program.h"

/* Fills in each parameter's dtype and width from its declared type. */
cls_status types_resolve(struct program *program, struct param *params, size_t count,
                         struct error *error);
/* Fills in all but the name of each member of the parameter's struct. `dtypes` gets their text. */
cls_status types_measure(struct program *program, const struct param *param, struct strs paths,
                         struct msg_member *members, struct dtype_text *dtypes,
                         struct error *error);
