/* Named sessions, which outlive their connection.
 *
 * cls_connect with options->name opens this user's session of that name, or attaches to it over any
 * transport. Attaching takes the session from a client that still has it, waits for the work that
 * client left, and frees all but what was kept. The daemon ends a named session that has had no
 * client for its idle limit; cls_session_abort and a timeout end it at once.
 *
 * If the link drops, the library connects again and carries on, and no request is lost or runs
 * twice. If that cannot be done, the next call fails and says what is gone. For this the session
 * uses the plain stream, never shared memory. */
#ifndef CLSERVE_SHARING_H
#define CLSERVE_SHARING_H

#include <clserve/arrays.h>

/* Keeps an object of the default context under a name of up to 255 bytes, in place of whatever had
 * that name. The handle is still the caller's to destroy. */
CLS_API cls_status cls_array_keep(cls_array *array, const char *name);
CLS_API cls_status cls_program_keep(cls_program *program, const char *name);
/* A new handle for a kept object. CLS_E_NOT_FOUND lists the names that there are. */
CLS_API cls_status cls_array_recall(cls_session *session, const char *name, cls_array **array);
CLS_API cls_status cls_program_recall(cls_session *session, const char *name,
                                      cls_program **program);
/* Stops keeping it. It is freed once no handle is left. */
CLS_API cls_status cls_forget(cls_session *session, const char *name);

/* Ends this user's session called options->name, with its kernels and arrays. Needs no worker. */
CLS_API cls_status cls_session_end(const cls_connect_options *options);

#endif
