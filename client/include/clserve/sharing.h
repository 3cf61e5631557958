/* Named sessions, which outlive their connection.
 *
 * cls_connect with options->name opens this user's session of that name, or attaches to it over any
 * transport. Attaching waits until the session's client has gone, unless CLS_CONNECT_TAKE_OVER
 * displaces that client. It then waits for the work that client left, and frees all but what was
 * kept. The daemon deletes a named session that has had no client and no work for its idle limit.
 *
 * What is kept goes to disk once the client has left and its work is done. A crash, a timeout or
 * cls_session_abort then costs only the rest, and poisons kept arrays that may have changed since.
 *
 * If the link drops or the daemon restarts, the library connects again and carries on, and no
 * request is lost or runs twice. Failing that, the next call says what is gone. */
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

/* If the session is new, or has only what it had saved, after a loss: when and why. Else NULL.
 * Lives as long as the session. */
CLS_API const char *cls_session_loss(const cls_session *session);
/* Waits until the daemon has every request and the bytes of every write, so that they run with no
 * client. It fails if that is not so, unless an earlier call has already reported the session's
 * end. Afterwards only cls_disconnect is of use, which calls this itself but cannot report a
 * failure. Does nothing for a session without a name. */
CLS_API cls_status cls_session_leave(cls_session *session);

/* Ends this user's session called options->name, with its kernels and arrays. Needs no worker. */
CLS_API cls_status cls_session_end(const cls_connect_options *options);

#endif
