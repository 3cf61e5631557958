/* The library against a daemon that says anything. The first byte picks the calls; the rest is what
 * each connection receives in turn, with SEPARATOR between them. */
#include "fuzz.h"

#include <clserve.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define MAX_CONNECTIONS 64

static struct {
    int listener;
    char folder[32], url[64];
    pthread_mutex_t lock;
    struct bytes script;
    int open[MAX_CONNECTIONS];
    size_t open_count;
} server = {.folder = "/tmp/clserve-fuzz-XXXXXX", .lock = PTHREAD_MUTEX_INITIALIZER};

/* A connection stays open unread, which the library's few requests never notice. */
static void *serve(void *unused) {
    for (int fd; (fd = accept(server.listener, NULL, NULL)) >= 0;) {
        pthread_mutex_lock(&server.lock);
        struct bytes part = take_until(&server.script, SEPARATOR);
        send(fd, part.data, part.size, MSG_NOSIGNAL | MSG_DONTWAIT);
        shutdown(fd, SHUT_WR);
        if (server.open_count < MAX_CONNECTIONS)
            server.open[server.open_count++] = fd;
        else
            close(fd);
        pthread_mutex_unlock(&server.lock);
    }
    return NULL;
}

static void remove_socket(void) {
    unlink(server.url + strlen("unix://"));
    rmdir(server.folder);
}

static void start_server(void) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    pthread_t thread;
    REQUIRE(mkdtemp(server.folder) && !atexit(remove_socket));
    setenv("CLSERVE_CACHE_DIR", "/dev/null", false); /* never the user's own */
    snprintf(address.sun_path, sizeof address.sun_path, "%s/socket", server.folder);
    snprintf(server.url, sizeof server.url, "unix://%s/socket", server.folder);
    server.listener = socket(AF_UNIX, SOCK_STREAM, 0);
    REQUIRE(server.listener >= 0 &&
            !bind(server.listener, (struct sockaddr *)&address, sizeof address) &&
            !listen(server.listener, 8) && !pthread_create(&thread, NULL, serve, NULL));
}

static void use_session(const cls_connect_options *options, const cls_view *view) {
    cls_session *session;
    cls_program *program;
    cls_kernel *kernel;
    cls_array *array;
    char printed[16];
    if (cls_connect(options, &session))
        return;
    REQUIRE(cls_session_device(session)->name);
    if (!cls_array_upload(session, view, &array) && !cls_array_read(array, view) &&
        !cls_program_build(session, "", NULL, &program) &&
        !cls_kernel_create(program, "k", &kernel))
        cls_kernel_run(kernel, CLS_RANGE(4), CLS_ARGS(cls_arg_array(array), cls_arg_int(2)));
    cls_take_printed(session, printed, sizeof printed);
    cls_check_count(session);
    cls_disconnect(session);
}

static void use_job(const cls_connect_options *options, const cls_view *view) {
    cls_job *job;
    const char *text;
    size_t size;
    if (cls_job_open(options, "id", &job))
        return;
    const cls_job_output *output;
    for (size_t i = 0; (output = cls_job_get_output(job, i)); i++)
        REQUIRE(!strchr(output->file, '/') && output->ndim <= CLS_MAX_DIMS);
    cls_job_read(job, "a", view);
    if (!cls_job_printed(job, &text, &size))
        REQUIRE(!text[size]);
    cls_job_close(job);
}

static void use_lists(const cls_connect_options *options, const cls_view *view) {
    cls_devices *devices;
    cls_jobs *jobs;
    if (!cls_devices_list(options, &devices))
        REQUIRE(cls_devices_chosen(devices)->name);
    if (!cls_jobs_list(options, &jobs))
        for (size_t i = 0; i < cls_jobs_count(jobs); i++)
            REQUIRE(cls_jobs_get(jobs, i)->state <= CLS_JOB_CANCELLED);
    cls_devices_destroy(devices);
    cls_jobs_destroy(jobs);
}

static void set_script(struct bytes script) {
    pthread_mutex_lock(&server.lock);
    server.script = script;
    while (server.open_count)
        close(server.open[--server.open_count]);
    pthread_mutex_unlock(&server.lock);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static void (*const uses[])(const cls_connect_options *,
                                const cls_view *) = {use_session, use_job, use_lists};
    static float elements[4];
    if (!*server.url)
        start_server();
    struct bytes input = {bytes, size};
    uint8_t mode = take_byte(&input);
    cls_view view =
        mode & 128 ? cls_view_strided(elements + 3, CLS_FLOAT32, CLS_SHAPE(4), (ptrdiff_t[]){-4})
                   : cls_view_of(elements, CLS_FLOAT32, CLS_SHAPE(4));
    set_script(input);
    /* A named session resumes. It, and a fetch, would go on trying without the timeout. */
    uses[(mode & 63) % 3](CLS_OPTIONS(cls_connect_options, .url = server.url, .device = "",
                                      .name = mode & 64 ? "name" : NULL, .timeout = 0.05),
                          &view);
    set_script((struct bytes){0});
    return 0;
}
