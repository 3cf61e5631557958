/* Jobs: work that the daemon keeps on disk and runs later, whatever becomes of the connection.
 *
 * A job is recorded in a session from cls_job_begin, with the calls that any session takes:
 *
 *     cls_job_begin(NULL, &session);
 *     ... build, upload, cls_kernel_run ...
 *     cls_job_keep(array, "result", NULL);
 *     cls_job_submit(session, NULL, id);
 *     cls_disconnect(session);
 *
 * and later, from any process of the same user:
 *
 *     cls_job_open(NULL, id, &job);
 *     cls_job_wait(job, CLS_FOREVER);
 *     cls_job_read(job, "result", &view);
 *     cls_job_close(job); */
#ifndef CLSERVE_JOBS_H
#define CLSERVE_JOBS_H

#include <clserve/arrays.h>
#include <clserve/images.h>

/* Room for any job's id with its NUL. An id is lower-case letters and digits. */
#define CLS_JOB_ID_SIZE 32

/* Like cls_connect, but the session records its work instead of doing it. Programs are built and
 * arguments are checked at once; arrays, writes, launches and operations are stored, and succeed as
 * soon as they are. The job does them one after another, in the order of the calls. Reads and
 * user events fail with CLS_E_UNSUPPORTED. A session that ends before cls_job_submit leaves
 * nothing. A full spool or disk ends the session with CLS_E_LIMIT.
 *
 * With options->name, the recording is that named session's client until it ends, and
 * cls_array_recall gives the job its own copy of a kept array. The session is never changed. */
CLS_API cls_status cls_job_begin(const cls_connect_options *options, cls_session **session);

typedef struct cls_keep_options {
    size_t size;
    /* The file that `clserve fetch` writes, with no folder in it. Default: the name with ".npy". */
    const char *file;
    /* For an array of records: their `descr`, as a .npy file spells it. */
    const char *fields;
    uint64_t flags; /* CLS_KEEP_* */
} cls_keep_options;

enum {
    CLS_KEEP_PRINT = 1 /* `clserve fetch` prints the array and writes no file */
};

/* Makes an array of the default context, as the work so far leaves it, an output of its session's
 * job. Outputs need different names and files, of 1 to 200 bytes with no '/'. */
CLS_API cls_status cls_job_keep(cls_array *array, const char *name,
                                const cls_keep_options *options);
/* The same for an image, whose pixels become an array of its dtype and shape. */
CLS_API cls_status cls_job_keep_image(cls_image *image, const char *name,
                                      const cls_keep_options *options);

typedef struct cls_job_options {
    size_t size;
    const char *name; /* a label for lists, of up to 200 bytes */
    double timeout;   /* seconds that one kernel or operation may take; 0 for no limit */
} cls_job_options;

/* Returns once the job is on disk, with room for its outputs. Success ends the session, which is
 * still to be given to cls_disconnect. */
CLS_API cls_status cls_job_submit(cls_session *session, const cls_job_options *options,
                                  char id[CLS_JOB_ID_SIZE]);

typedef enum cls_job_state {
    CLS_JOB_QUEUED,
    CLS_JOB_RUNNING,
    CLS_JOB_DONE, /* this and the later ones are final */
    CLS_JOB_FAILED,
    CLS_JOB_CANCELLED
} cls_job_state;

/* "queued" */
CLS_API const char *cls_job_state_name(cls_job_state state);

/* The library allocates these, and later releases may add members. */
typedef struct cls_job_info {
    const char *id, *name, *device;
    cls_job_state state;
    cls_status status;   /* of a job that has failed or was cancelled, else CLS_OK */
    const char *message; /* that goes with `status`, else "" */
    size_t attempts;     /* times it has started: 2 if a crash made it run again */
    /* Seconds since 1970, or 0 for what has not happened. */
    double submitted, started, ended, expires;
    uint64_t bytes; /* that it takes of its owner's spool */
    const char *user;
    const char *waiting; /* why a queued job does not start, beyond those ahead of it; or "" */
} cls_job_info;

/* Nothing from here on asks for a worker, so it answers at any load. Users see their own jobs only.
 * With CLS_CONNECT_ALL_USERS an administrator sees everyone's, but none of their results. */

typedef struct cls_jobs cls_jobs;

/* Oldest first. */
CLS_API cls_status cls_jobs_list(const cls_connect_options *options, cls_jobs **jobs);
CLS_API size_t cls_jobs_count(const cls_jobs *jobs);
/* NULL past the end. Lives as long as the list. */
CLS_API const cls_job_info *cls_jobs_get(const cls_jobs *jobs, size_t index);
CLS_API void cls_jobs_destroy(cls_jobs *jobs);

/* A handle on a submitted job, for one thread at a time. It outlives a restart of the daemon. */
typedef struct cls_job cls_job;

/* A job that has expired, or is someone else's, is CLS_E_NOT_FOUND. */
CLS_API cls_status cls_job_open(const cls_connect_options *options, const char *id, cls_job **job);
/* The job itself stays. */
CLS_API void cls_job_close(cls_job *job);
/* As of the latest open, wait or cancel, and valid until the next. */
CLS_API const cls_job_info *cls_job_describe(const cls_job *job);

/* CLS_OK once the job is done, or its own status and message if it has failed or was cancelled.
 * CLS_E_BUSY: it is unfinished after `seconds`, and goes on; 0 only looks, and CLS_FOREVER has no
 * limit. It outlasts a daemon that is away for up to ten minutes, as at a restart. The job's state
 * tells its own failure from that of the connection. */
CLS_API cls_status cls_job_wait(cls_job *job, double seconds);
/* Stops a queued or running job for good. One that is done or has failed is CLS_E_INVALID. */
CLS_API cls_status cls_job_cancel(cls_job *job);
/* Stops the job if need be, and deletes it with its results. */
CLS_API cls_status cls_job_remove(cls_job *job);

/* The library allocates these, and later releases may add members. */
typedef struct cls_job_output {
    const char *name;
    const char *file; /* "" after CLS_KEEP_PRINT */
    const char *fields;
    cls_dtype dtype;
    size_t ndim;
    size_t shape[CLS_MAX_DIMS];
} cls_job_output;

/* In the order that they were kept; NULL past the last. Lives as long as the handle. */
CLS_API const cls_job_output *cls_job_get_output(const cls_job *job, size_t index);
/* Only a job that is done has results: otherwise this fails as cls_job_wait(job, 0) does. The
 * view's dtype and shape must be the output's. */
CLS_API cls_status cls_job_read(cls_job *job, const char *name, const cls_view *to);
/* The same for as many elements as the view has, from element `first` in row-major order. */
CLS_API cls_status cls_job_read_at(cls_job *job, const char *name, size_t first,
                                   const cls_view *to);
/* What the kernels of a job that is done or has failed have printed. The text ends in a NUL that
 * `size` does not count, and lives as long as the handle. */
CLS_API cls_status cls_job_printed(cls_job *job, const char **text, size_t *size);

#endif
