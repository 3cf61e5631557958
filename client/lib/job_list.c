/* Lists a user's jobs. */
#include "job.h"

#include <stdlib.h>

_Static_assert((int)JOB_CANCELLED == (int)CLS_JOB_CANCELLED, "the two lists of states are one");
_Static_assert(MAX_JOB_ID_BYTES < CLS_JOB_ID_SIZE, "an id fits");

struct page {
    struct kept_message *reply;
};

struct cls_jobs {
    struct buffer pages, items; /* the items point into the pages */
};

const char *cls_job_state_name(cls_job_state state) {
    return job_state_name((enum job_state)state);
}

cls_job_info job_info_from_message(const struct msg_job_about *about) {
    enum job_state state = job_state_parse(about->state);
    return (cls_job_info){.id = about->id,
                          .name = about->name,
                          .device = about->device,
                          .state = (cls_job_state)state,
                          .status = state > JOB_DONE ? status_parse(about->code) : CLS_OK,
                          .message = about->message,
                          .attempts = about->attempts,
                          .submitted = (double)about->submitted / 1e6,
                          .started = (double)about->started / 1e6,
                          .ended = (double)about->ended / 1e6,
                          .expires = (double)about->expires / 1e6,
                          .bytes = about->bytes,
                          .user = about->user,
                          .waiting = about->waiting};
}

static cls_status add_pages(cls_jobs *jobs, const struct settings *settings) {
    struct msg_jobs query = {.all = settings->options.flags & CLS_CONNECT_ALL_USERS};
    for (;;) {
        struct page page;
        cls_status status = supervisor_ask(settings, OP_jobs, &query, OP_job_list,
                                           settings_deadline(settings), &page.reply);
        if (status)
            return status;
        buffer_append(&jobs->pages, &page, sizeof page);
        if (jobs->pages.failed) {
            message_destroy(page.reply);
            return fail_no_memory();
        }
        const struct msg_job_list *list = &page.reply->message.as.job_list;
        uint64_t before = query.after;
        for (size_t i = 0; i < list->jobs.count; i++) {
            cls_job_info info = job_info_from_message(&list->jobs.items[i]);
            buffer_append(&jobs->items, &info, sizeof info);
            query.after = list->jobs.items[i].submitted;
        }
        if (jobs->items.failed)
            return fail_no_memory();
        if (!list->more)
            return CLS_OK;
        if (query.after <= before)
            return fail(CLS_E_PROTOCOL, "the daemon's list of jobs goes round in a circle");
    }
}

cls_status cls_jobs_list(const cls_connect_options *options, cls_jobs **out) {
    struct settings settings;
    cls_jobs *jobs = calloc(1, sizeof *jobs);
    cls_status status = settings_init(&settings, options);
    if (!status)
        status = jobs ? add_pages(jobs, &settings) : fail_no_memory();
    settings_release(&settings);
    if (status)
        cls_jobs_destroy(jobs);
    *out = status ? NULL : jobs;
    return status;
}

size_t cls_jobs_count(const cls_jobs *jobs) {
    return jobs->items.size / sizeof(cls_job_info);
}

const cls_job_info *cls_jobs_get(const cls_jobs *jobs, size_t index) {
    const cls_job_info *items = (const void *)jobs->items.data;
    return index < cls_jobs_count(jobs) ? &items[index] : NULL;
}

void cls_jobs_destroy(cls_jobs *jobs) {
    if (!jobs)
        return;
    const struct page *pages = (const void *)jobs->pages.data;
    for (size_t i = 0; i < jobs->pages.size / sizeof *pages; i++)
        message_destroy(pages[i].reply);
    buffer_release(&jobs->pages);
    buffer_release(&jobs->items);
    free(jobs);
}
