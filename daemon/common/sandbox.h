/* How a process confines itself for good. docs/admin/threat-model.md says what that promises. */
#pragma once

#include "protocol/wire/message.h"

/* Before this version, Landlock forbids moving a file between folders, which compilers do. */
#define MIN_LANDLOCK_ABI 2

/* The kernel's Landlock version, or 0 if it has none that serves. */
int sandbox_landlock_abi(void);
bool sandbox_has_seccomp(void);
bool sandbox_knows_call(const char *name);

/* Call while the process has one thread. It applies each part that `policy` asks for, or fails. */
cls_status sandbox_enter(const struct msg_confinement *policy, struct error *error);

/* The two parts of sandbox_enter. */
cls_status sandbox_restrict_files(const struct msg_confinement *policy, struct error *error);
cls_status sandbox_restrict_calls(const struct msg_confinement *policy, struct error *error);
