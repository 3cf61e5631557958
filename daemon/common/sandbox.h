/* How a process confines itself for good. docs/admin/threat-model.md says what that promises. */
#pragma once

#include "protocol/wire/message.h"

/* Where this file lies beside the worker, as in the wheel, workers load it and not the system's. */
#define OWN_CLBLAST "libclblast.so.1"

bool sandbox_has_seccomp(void);
bool sandbox_knows_call(const char *name);

/* Call while the process has one thread. It applies each part that `policy` asks for, or fails. */
cls_status sandbox_enter(const struct msg_confinement *policy, struct error *error);

/* Refuses nothing, but from now on this thread and what it starts wait at each call that opens or
 * makes a path, and at each that the sandbox would refuse. Returns seccomp's descriptor for
 * answering them, or -1. */
int sandbox_watch_calls(const struct msg_confinement *policy);

/* The two parts of sandbox_enter. */
cls_status sandbox_restrict_files(const struct msg_confinement *policy, struct error *error);
cls_status sandbox_restrict_calls(const struct msg_confinement *policy, struct error *error);
