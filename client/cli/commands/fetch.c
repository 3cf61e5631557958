/* clserve fetch: what a run that was not detached would have printed and saved. */
#include "client/cli/formats/data.h"
#include "client/cli/formats/files.h"
#include "client/cli/formats/literal.h"
#include "common/os/path.h"
#include "job.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

struct fetch {
    cls_job *job;
    const char *folder; /* NULL: the current one */
    bool overwrites;
    bool labels; /* several arrays are printed */
};

static cls_status place(const struct fetch *fetch, const cls_job_output *output,
                        char path[PATH_MAX]) {
    const char *folder = fetch->folder;
    /* The daemon has refused a slash, but knows no other system's folders and drives. */
    if (path_name(output->file) != output->file)
        return fail(CLS_E_INVALID, "the job's file %s would lie in another folder here",
                    output->file);
    if (snprintf(path, PATH_MAX, "%s%s%s", folder ? folder : "", folder ? "/" : "", output->file) >=
        PATH_MAX)
        return fail(CLS_E_INVALID, "the path of the folder is too long");
    return CLS_OK;
}

static cls_status make_folder(const char *folder) {
    if (!path_make_folders(folder))
        return fail(CLS_E_SYSTEM, "cannot create the folder %s: %s", folder, strerror(errno));
    return CLS_OK;
}

static cls_status prepare(struct fetch *fetch) {
    size_t printed = 0;
    char path[PATH_MAX];
    const cls_job_output *output;
    for (size_t i = 0; (output = cls_job_get_output(fetch->job, i)); i++) {
        if (!*output->file)
            printed++;
        else if (place(fetch, output, path) || (fetch->folder && make_folder(fetch->folder)) ||
                 file_check_replaceable(path))
            return thread_error()->code;
    }
    fetch->labels = printed > 1;
    return CLS_OK;
}

/* Jobs keep no folders, so the file may be the only copy of another job's result. */
static cls_status write_unless_taken(const struct fetch *fetch, const char *path,
                                     const struct data *data) {
    if (!fetch->overwrites && file_holds_other(path, data))
        return fail(CLS_E_SYSTEM,
                    "%s exists and holds something else; pass -C DIR for another folder, or "
                    "--overwrite",
                    path);
    return file_write(path, data);
}

/* A job cannot be given another file name, so an array that its format cannot hold would be lost.
 */
static cls_status save(const struct fetch *fetch, const char *path, const struct data *data) {
    cls_status status = write_unless_taken(fetch, path, data);
    if (!status || status == CLS_E_SYSTEM)
        return status;
    struct error refusal = *thread_error();
    char other[PATH_MAX + sizeof ".npy"];
    snprintf(other, sizeof other, "%s.npy", path);
    if (write_unless_taken(fetch, other, data))
        return thread_error()->code;
    return fail(status, "%s; it was saved as %s instead", refusal.text, other);
}

static cls_status deliver(const struct fetch *fetch, const cls_job_output *output,
                          const struct data *data) {
    char path[PATH_MAX];
    if (*output->file && file_is_standard(output->file))
        return file_write(output->file, data);
    if (*output->file)
        return place(fetch, output, path) ? CLS_E_INVALID : save(fetch, path, data);
    if (fetch->labels) {
        cli_put_text(stdout, output->name, false);
        printf(" =%c", data->type.ndim > 1 ? '\n' : ' ');
    }
    literal_print(stdout, data);
    return CLS_OK;
}

static cls_status fetch_output(const struct fetch *fetch, const cls_job_output *output) {
    uint64_t shape[CLS_MAX_DIMS];
    for (size_t i = 0; i < output->ndim; i++)
        shape[i] = output->shape[i];
    struct data data;
    cls_status status = data_init(&data, output->dtype, output->ndim, shape);
    if (!status && *output->fields && !(data.fields = strdup(output->fields)))
        status = fail_no_memory();
    cls_view view = data_view(&data);
    if (!status && !(status = cls_job_read(fetch->job, output->name, &view)))
        status = deliver(fetch, output, &data);
    data_release(&data);
    return status;
}

static cls_status fetch_all(struct fetch *fetch) {
    const char *text;
    size_t size;
    cls_status status = cls_job_printed(fetch->job, &text, &size);
    if (status == CLS_E_BUSY && cls_job_describe(fetch->job)->state < CLS_JOB_DONE)
        return fail(status, "%s; `clserve wait` waits for it", thread_error()->text);
    if (status)
        return status;
    const cls_job_output *output;
    for (size_t i = 0; (output = cls_job_get_output(fetch->job, i)); i++)
        if (file_is_standard(output->file))
            cli_reserve_stdout();
    cli_connect_options.on_print(text, size, cli_connect_options.user_data);
    job_note_attempts(fetch->job);
    if (!(status = cls_job_wait(fetch->job, 0)))
        status = prepare(fetch);
    size_t failures = 0;
    for (size_t i = 0; !status && (output = cls_job_get_output(fetch->job, i)); i++)
        failures += cli_report(fetch_output(fetch, output)) != EXIT_OK;
    return failures
               ? fail(CLS_E_SYSTEM, "%zu of the job's outputs did not arrive as asked", failures)
               : status;
}

static int fetch_main(int argc, char **argv) {
    static const struct option options[] = {
        {"remove", no_argument, NULL, 'r'}, {"overwrite", no_argument, NULL, 'w'}, {0}};
    struct fetch fetch = {0};
    bool removes = false;
    for (int option; (option = cli_next_option(argc, argv, "C:", options)) != -1;) {
        if (option == 'C' && !*(fetch.folder = optarg))
            cli_usage_error("-C takes a folder, not an empty text");
        removes |= option == 'r';
        fetch.overwrites |= option == 'w';
    }
    cls_status status = job_open_argument(argc, argv, &fetch.job);
    if (!status)
        status = fetch_all(&fetch);
    /* Output that could not be written fails the command afterwards, and the job must stay. */
    if (!status && removes && !fflush(stdout) && !ferror(stdout))
        status = cls_job_remove(fetch.job);
    int exit_status = cli_report(status);
    cls_job_close(fetch.job);
    return exit_status;
}

const struct cli_command command_fetch = {
    "fetch", "get the results of a job",
    "usage: clserve fetch ID [-C DIR] [--overwrite] [--remove]\n\n"
    "Prints and saves what the job's `clserve run` would have without --detach.\n\n"
    "  -C DIR       put the files here, creating it if need be; default: the current folder\n"
    "  --overwrite  replace files that hold something else\n"
    "  --remove     delete the job afterwards, if all went well\n",
    fetch_main, ASKS_DAEMON};
