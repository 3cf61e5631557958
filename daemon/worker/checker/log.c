/* Reads Oclgrind's log. A report is a headline, then indented lines. A faulty loop writes millions,
 * so the log is a pipe, which a thread empties while the kernel runs. */
#include "log.h"

#include "common/base/allocate.h"
#include "common/base/buffer.h"
#include "protocol/wire/bounds.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#define NUMBER_BYTES "-0123456789"

static struct {
    int pipe;
    pthread_mutex_t lock;
    struct buffer unread;
    struct fault current;
    bool has_body;
    size_t site; /* of `current`, that its next lines describe */
    struct fault *faults;
    size_t count;
} reader = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Headlines are alike if they are the same up to their first number. */
static bool repeats(const struct fault *a, const struct fault *b) {
    size_t size = strcspn(a->headline, "(0123456789");
    return a->sites[0].line == b->sites[0].line && a->sites[0].column == b->sites[0].column &&
           a->sites[1].line == b->sites[1].line && !strcmp(a->space, b->space) &&
           !strncmp(a->headline, b->headline, size) && !strcmp(a->sites[0].file, b->sites[0].file);
}

static void read_address(struct fault *fault) {
    const char *mark = strstr(fault->headline, " memory address 0x"), *word = mark;
    if (!mark)
        return;
    while (word > fault->headline && word[-1] != ' ')
        word--;
    snprintf(fault->space, sizeof fault->space, "%.*s", (int)(mark - word), word);
    /* A negative index borrows from the buffer's number, so round to the nearest buffer. */
    uint64_t address = strtoull(strrchr(fault->headline, ' '), NULL, 16);
    fault->buffer = (address + (UINT64_C(1) << (OFFSET_BITS - 1))) >> OFFSET_BITS;
    fault->offset = (int64_t)(address - (fault->buffer << OFFSET_BITS));
}

static void count_fault(struct fault *fault) {
    read_address(fault);
    /* The two sides of a race come in either order. */
    if (fault->sites[1].line && fault->sites[1].line < fault->sites[0].line &&
        strstr(fault->headline, "data race")) {
        struct site first = fault->sites[0];
        fault->sites[0] = fault->sites[1];
        fault->sites[1] = first;
    }
    size_t i = 0;
    while (i < reader.count && !repeats(&reader.faults[i], fault))
        i++;
    if (i == reader.count && i < MAX_FAULTS) {
        reader.faults = allocated(reallocarray(reader.faults, i + 1, sizeof *fault));
        reader.faults[reader.count++] = *fault;
    }
    if (i < MAX_FAULTS)
        reader.faults[i].count++;
}

static void end_report(void) {
    struct fault *fault = &reader.current;
    if (!*fault->headline)
        return;
    count_fault(fault);
    memset(fault, 0, sizeof *fault);
    reader.has_body = false;
    reader.site = 0;
}

/* "(1,2,3)" after `label`. */
static bool read_triple(const char *line, const char *label, uint64_t triple[3]) {
    char *at = strstr(line, label);
    if (!at || !(at = strchr(at, '(')))
        return false;
    for (size_t i = 0; i < 3 && *at; i++)
        triple[i] = strtoull(at + 1, &at, 10);
    return true;
}

static bool starts(const char *line, const char *word) {
    return !strncmp(line, word, strlen(word));
}

static void read_body(const char *line) {
    if (starts(line, "Second entity:") || starts(line, "Previous work-items"))
        reader.site = 1;
    struct site *site = &reader.current.sites[reader.site];
    if (starts(line, "At line ") && strstr(line, ") of ") && !site->line) {
        char *end;
        site->line = strtoull(line + strlen("At line "), &end, 10);
        site->column = strtoull(end + strcspn(end, NUMBER_BYTES), NULL, 10);
        const char *file = strstr(line, ") of ") + strlen(") of ");
        snprintf(site->file, sizeof site->file, "%.*s", (int)strlen(file) - 1, file);
    } else if (starts(line, "  call void @llvm.memcpy")) {
        reader.current.copies_struct = true;
    } else if (starts(line, "  %") && !site->line && strstr(line, " = load ")) {
        site->does = DOES_LOAD;
    } else if (starts(line, "  ") && !site->line && strstr(line, "_cmpxchg")) {
        site->does = DOES_COMPARE_AND_SWAP;
    } else if (starts(line, "Only ")) {
        snprintf(reader.current.detail, sizeof reader.current.detail, "%s", line);
    } else if (starts(line, "Work-group:")) {
        site->has_group = read_triple(line, "Work-group:", site->group);
    } else if (*line != ' ' && !site->has_item) { /* source and instructions are indented */
        site->has_item = read_triple(line, "Global(", site->item);
        site->has_group |= read_triple(line, "Group(", site->group);
    }
}

static void read_line(const char *line) {
    if (*line == '\t') {
        reader.has_body = true;
        read_body(line + 1);
    } else if (*line) {
        if (reader.has_body)
            end_report();
        char *headline = reader.current.headline;
        size_t size = strlen(headline);
        snprintf(headline + size, sizeof reader.current.headline - size, "%s%s", size ? ": " : "",
                 line);
    }
}

static void empty_pipe(void) {
    struct buffer *unread = &reader.unread;
    ssize_t got;
    while ((got = read(reader.pipe, allocated(buffer_reserve(unread, 64 * KIB)), 64 * KIB)) > 0) {
        unread->size += (size_t)got;
        size_t done = 0;
        for (char *end; (end = memchr(unread->data + done, '\n', unread->size - done));) {
            *end = '\0';
            read_line(unread->data + done);
            done = (size_t)(end - unread->data) + 1;
        }
        buffer_drop_front(unread, done);
    }
}

static void *listen_to_log(void *unused) {
    for (struct pollfd pipe = {.fd = reader.pipe, .events = POLLIN}; !(pipe.revents & POLLHUP);) {
        poll(&pipe, 1, -1);
        pthread_mutex_lock(&reader.lock);
        empty_pipe();
        pthread_mutex_unlock(&reader.lock);
    }
    return NULL;
}

cls_status checker_log_init(struct error *error) {
    int ends[2] = {-1, -1}, again = -1;
    pthread_t thread;
    char path[32];
    bool failed = pipe2(ends, O_CLOEXEC);
    snprintf(path, sizeof path, "/proc/self/fd/%d", ends[1]);
    /* If Oclgrind cannot open its log it carries on, and every kernel would seem to be correct. */
    if (failed || (again = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)) < 0 ||
        close(again) || fcntl(reader.pipe = ends[0], F_SETFL, O_NONBLOCK) ||
        setenv("OCLGRIND_LOG", path, 1) ||
        (errno = pthread_create(&thread, NULL, listen_to_log, NULL)))
        return error_set(error, CLS_E_SYSTEM, "cannot listen to the checker through %s: %s", path,
                         strerror(errno));
    return CLS_OK;
}

struct fault *checker_log_take(size_t *count) {
    pthread_mutex_lock(&reader.lock);
    empty_pipe();
    end_report();
    struct fault *faults = reader.faults;
    *count = reader.count;
    reader.faults = NULL;
    reader.count = 0;
    pthread_mutex_unlock(&reader.lock);
    return faults;
}
