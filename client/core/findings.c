/* Keeps what the checker finds. */
#include "findings.h"

#include "common/base/text.h"
#include "common/os/path.h"
#include "protocol/wire/checker.h"
#include "reader.h"
#include "request.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* This is more than a daemon ever sends. */
#define MAX_KEPT_FINDINGS 4096
#define MAX_QUOTED_BYTES 200

/* session->output.findings holds pointers to these. */
struct kept_finding {
    cls_finding finding;
    struct kept_message *message;
    struct buffer text;
};

static bool is_checked(const cls_session *session) {
    return session->device.index == CHECKER_DEVICE;
}

cls_status check_open(cls_session *session) {
    const char *mode = getenv("CLSERVE_CHECK");
    /* A daemon that has never heard of the checker must not pass for one that found nothing. */
    if (session->settings.options.flags & CLS_CONNECT_CHECK && !is_checked(session))
        return fail(CLS_E_UNSUPPORTED, "the daemon gave a device in place of the checker");
    return mode && !strcmp(mode, "all") ? cls_check_sample_above(session, 0) : CLS_OK;
}

static struct kept_finding **kept(const cls_session *session, size_t *count) {
    *count = session->output.findings.size / sizeof(struct kept_finding *);
    return (struct kept_finding **)(void *)session->output.findings.data;
}

static void destroy(struct kept_finding *finding) {
    message_destroy(finding->message);
    buffer_release(&finding->text);
    free(finding);
}

void check_release(cls_session *session) {
    size_t count;
    struct kept_finding **findings = kept(session, &count);
    for (size_t i = 0; i < count; i++)
        destroy(findings[i]);
    buffer_release(&session->output.findings);
}

/* This is how a program that knows nothing of the checker reports to `clserve exec --check`. */
static void append_to_log(struct buffer *text) {
    const char *path = getenv("CLSERVE_CHECK_LOG");
    if (path)
        path_append(path, text->data, text->size);
}

static void describe(const struct msg_finding *found, struct buffer *text) {
    if (found->line)
        buffer_printf(text, "%s:%" PRIu64 ":%" PRIu64 ": ", found->file, found->line,
                      found->column);
    buffer_printf(text, "%s: in kernel %s, %s", found->kind, found->kernel, found->message);
    if (found->count > 1)
        buffer_printf(text, " (and %" PRIu64 " more like it)", found->count - 1);
    const char *source = found->source + strspn(found->source, " \t");
    if (*source)
        buffer_printf(text, "\n  %4" PRIu64 " | %.*s", found->line, MAX_QUOTED_BYTES, source);
    buffer_printf(text, "\n  %s\n", found->advice);
    buffer_text(text);
    text_clean(text->data, text->size, true);
}

static void fill(struct kept_finding *entry) {
    const struct msg_finding *found = &entry->message->message.as.finding;
    describe(found, &entry->text);
    entry->finding = (cls_finding){.kind = found->kind,
                                   .kernel = found->kernel,
                                   .file = found->file,
                                   .line = found->line,
                                   .column = found->column,
                                   .argument = found->argument,
                                   .message = found->message,
                                   .advice = found->advice,
                                   .text = buffer_text(&entry->text),
                                   .has_item = found->item.count > 0,
                                   .count = found->count};
    for (size_t i = 0; i < 3; i++) {
        entry->finding.item[i] = i < found->item.count ? found->item.items[i] : 0;
        entry->finding.group[i] = i < found->group.count ? found->group.items[i] : 0;
    }
}

void notice_finding(cls_session *session, const struct message *message) {
    if (cls_check_count(session) >= MAX_KEPT_FINDINGS)
        return;
    struct kept_finding *entry = calloc(1, sizeof *entry);
    bool stored = entry && (entry->message = message_keep(message));
    if (stored) {
        fill(entry);
        append_to_log(&entry->text);
        pthread_mutex_lock(&session->output.lock);
        buffer_append(&session->output.findings, &entry, sizeof entry);
        stored = !session->output.findings.failed;
        pthread_mutex_unlock(&session->output.lock);
    }
    if (stored)
        return;
    /* If a finding were dropped silently, the check would seem to have found nothing. */
    struct error error;
    (void)error_no_memory(&error);
    session_fail(session, &error);
    if (entry)
        destroy(entry);
}

void notice_sampled(cls_session *session, const struct message *message) {
    const struct msg_sampled *sampled = &message->as.sampled;
    if (session->output.sampled_launches++)
        return;
    struct buffer text = {0};
    buffer_printf(&text,
                  "sampled: of the %" PRIu64 " work-items of kernel %s, only the %" PRIu64
                  " in the first and last work-group ran, so the program's results are incomplete; "
                  "--check=all runs every one\n",
                  sampled->work_items, sampled->kernel, sampled->checked);
    append_to_log(&text);
    buffer_release(&text);
}

size_t cls_check_count(cls_session *session) {
    size_t count = 0;
    if (!session || session_is_inherited(session))
        return 0;
    pthread_mutex_lock(&session->output.lock);
    kept(session, &count);
    pthread_mutex_unlock(&session->output.lock);
    return count;
}

const cls_finding *cls_check_finding(cls_session *session, size_t index) {
    size_t count;
    if (index >= cls_check_count(session))
        return NULL;
    pthread_mutex_lock(&session->output.lock);
    const cls_finding *finding = &kept(session, &count)[index]->finding;
    pthread_mutex_unlock(&session->output.lock);
    return finding;
}

cls_status cls_check_sample_above(cls_session *session, uint64_t work_items) {
    return request_call(session, OP_check, &(struct msg_check){work_items}, OP_done, NULL);
}

uint64_t cls_check_sampled(cls_session *session) {
    return session ? session->output.sampled_launches : 0;
}
