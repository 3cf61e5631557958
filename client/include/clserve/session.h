/* Connecting to a daemon, and its devices. */
#ifndef CLSERVE_SESSION_H
#define CLSERVE_SESSION_H

#include <clserve/base.h>

typedef struct cls_connect_options {
    size_t size;
    /* Default: CLSERVE_URL, else the user's own daemon, else the system's. */
    const char *url;
    /* For tcp:// and tls://: the token, or pairs of the form URL=TOKEN. Default: the URL's pair in
     * CLSERVE_TOKENS, else CLSERVE_TOKEN. */
    const char *token;
    /* An index, "gpu", "cpu" or part of a name. Default: CLSERVE_DEVICE, else a GPU if any. */
    const char *device;
    /* Seconds that one blocking call may take; 0 for no limit. Nothing but the end of its session
     * stops a kernel, so a call that runs out of time ends the session. Time for which the daemon
     * holds the session back, to give others their share, does not count. */
    double timeout;
    /* Seconds to wait for a turn on a busy daemon; 0 for no limit. */
    double wait;
    /* Optional. Told each new position in the daemon's queue, while cls_connect waits. */
    void (*on_waiting)(size_t position, void *user_data);
    /* Optional. Gets what kernels print, before their events complete. It runs on whichever thread
     * is reading the connection, and must not call the library. Without it, see cls_take_printed.
     */
    void (*on_print)(const char *text, size_t size, void *user_data);
    void *user_data;
    /* CLS_CONNECT_* */
    uint64_t flags;
    /* Names the session, so that it outlives its connection; see <clserve/sharing.h>. */
    const char *name;
    /* Optional. Told why cls_connect waits for a named session, in place of on_waiting. */
    void (*on_delay)(const char *reason, void *user_data);
    /* Optional. Told when a remote session waits for its link, and when that is back. It may run on
     * any thread, and must not call the library. Without it, a line goes to standard error. */
    void (*on_notice)(const char *text, void *user_data);
} cls_connect_options;

enum {
    /* Use the plain stream even where shared memory is offered. CLSERVE_RING=0 does the same. */
    CLS_CONNECT_NO_RING = 1,
    /* Run on the checker in place of a device; see <clserve/check.h>. */
    CLS_CONNECT_CHECK = 2,
    /* Yield the device to other users. CLSERVE_PRIORITY=low does the same. */
    CLS_CONNECT_LOW_PRIORITY = 4,
    /* Record a job, as cls_job_begin does; see <clserve/jobs.h>. */
    CLS_CONNECT_JOB = 8,
    /* Displace a client that is still working in the named session, in place of waiting for it. */
    CLS_CONNECT_TAKE_OVER = 16,
    /* For an administrator's job calls: list, cancel and remove anyone's jobs. */
    CLS_CONNECT_ALL_USERS = 32
};

/* The library allocates these, and later releases may add members. */
typedef struct cls_device {
    size_t index;
    const char *name;
    const char *type; /* "gpu", "cpu" or "accelerator" */
    const char *vendor, *platform, *version, *driver, *extensions;
    size_t platform_index; /* one session can use the devices that share it */
    size_t compute_units, max_group_size;
    uint64_t memory, max_allocation, local_memory; /* bytes */
} cls_device;

typedef struct cls_devices cls_devices;

/* Asks for no worker, so it answers at any load. A daemon with no device, or none that matches
 * options->device, is CLS_E_NO_DEVICE. */
CLS_API cls_status cls_devices_list(const cls_connect_options *options, cls_devices **devices);
CLS_API size_t cls_devices_count(const cls_devices *devices);
/* NULL past the end. Lives as long as the list. */
CLS_API const cls_device *cls_devices_get(const cls_devices *devices, size_t index);
/* The one that cls_connect would use with the same options. */
CLS_API const cls_device *cls_devices_chosen(const cls_devices *devices);
CLS_API void cls_devices_destroy(cls_devices *devices);

/* Opens a session, with a default context and queue on one device. */
CLS_API cls_status cls_connect(const cls_connect_options *options, cls_session **session);
/* Abandons unfinished work and frees the session with all its handles. No other thread may be in a
 * call on it, and it must not be called from a callback. A named session's work goes on; see
 * cls_session_leave. */
CLS_API void cls_disconnect(cls_session *session);
/* Ends the session at once, running kernels included, and makes every waiting and later call fail
 * with CLS_E_CANCELLED. Handles stay valid. */
CLS_API void cls_session_abort(cls_session *session);

CLS_API const cls_device *cls_session_device(const cls_session *session);
/* "ring", "unix", "tcp", "tls" or "ssh" */
CLS_API const char *cls_session_transport(const cls_session *session);
/* One round trip to the worker, which answers even while kernels run. */
CLS_API cls_status cls_session_ping(cls_session *session);
/* How long the daemon has held this session's work back so far, to give others their share. For a
 * program that keeps its own time limit. Asks on a connection of its own; 0 if that fails. */
CLS_API double cls_session_held_seconds(cls_session *session);
/* Moves up to `room` bytes that kernels have printed into `text`, and returns how many. The session
 * keeps 16 MiB, and says so in the text if it has dropped more. */
CLS_API size_t cls_take_printed(cls_session *session, char *text, size_t room);

/* A further context, over devices with the session's platform_index. Arrays, programs and queues
 * work together only within one context. */
CLS_API cls_status cls_context_create(cls_session *session, const size_t *devices, size_t count,
                                      cls_context **context);
CLS_API void cls_context_destroy(cls_context *context);

#endif
