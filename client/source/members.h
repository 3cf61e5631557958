/* Lists a struct's members from its declaration. Only the device's compiler knows where they lie.
 */
#pragma once

#include "common/base/buffer.h"

#define MAX_MEMBERS 1024
#define MAX_MEMBER_RANK 7

struct member {
    char path[256]; /* as an expression reaches it: "bodies[0].position" */
    size_t rank;    /* its dimensions, if it is an array */
    bool is_struct; /* then its own members follow it */
};

/* Appends a `struct member` for each member of `type`, or of what that points to. `program` is
 * preprocessed. False if the declaration is not there or is not understood. */
bool members_list(const char *program, const char *type, struct buffer *members);
