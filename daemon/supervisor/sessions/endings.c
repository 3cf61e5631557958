/* Remembers how named sessions ended. */
#include "endings.h"

#include "common/base/text.h"
#include "daemon/supervisor/config/paths.h"
#include "protocol/wire/bounds.h"
#include "supervisor.h"

#include <stdlib.h>
#include <time.h>

#define MAX_ENDINGS 16384
#define MAX_ENDINGS_PER_USER 256

struct ending {
    struct list node;
    struct msg_ending about; /* points into `texts` */
    char texts[];
};

static struct {
    struct list all; /* oldest first */
    size_t count;
    uv_loop_t *loop; /* NULL: nothing is saved */
    struct path path;
    uv_work_t work;
    struct buffer saving; /* the thread pool's while it is not empty */
    bool changed;
} endings;

static void destroy(struct ending *ending) {
    list_remove(&ending->node);
    endings.count--;
    free(ending);
}

static struct ending *find(const char *user, const char *name) {
    LIST_EACH (struct ending, ending, &endings.all, node)
        if (!strcmp(ending->about.user, user) && !strcmp(ending->about.name, name))
            return ending;
    return NULL;
}

static void make_room(const char *user) {
    struct ending *oldest = NULL;
    size_t count = 0;
    LIST_EACH (struct ending, ending, &endings.all, node)
        if (!strcmp(ending->about.user, user) && !count++)
            oldest = ending;
    if (count >= MAX_ENDINGS_PER_USER)
        destroy(oldest);
    else if (endings.count >= MAX_ENDINGS)
        destroy(LIST_FIRST_OF(&endings.all, struct ending, node));
}

static void append(struct msg_ending about) {
    const char **texts[] = {&about.user, &about.name, &about.text};
    size_t size = 0;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        size += strlen(*texts[i]) + 1;
    struct ending *ending = malloc(sizeof *ending + size);
    if (!ending)
        return;
    char *room = ending->texts;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const char *text = *texts[i];
        *texts[i] = room;
        room = stpcpy(room, text) + 1;
    }
    ending->about = about;
    list_append(&endings.all, &ending->node);
    endings.count++;
}

static void write_file(uv_work_t *unused) {
    paths_replace_file(endings.path.text, endings.saving.data + FRAME_HEADER_BYTES,
                       endings.saving.size - FRAME_HEADER_BYTES);
}

static void save(void);

static void after_writing(uv_work_t *unused, int status) {
    buffer_release(&endings.saving);
    save();
}

static void save(void) {
    if (!endings.loop || !endings.changed || endings.saving.size)
        return;
    struct buffer items = {0};
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a destroyed ending has left the list. */
    LIST_EACH (struct ending, ending, &endings.all, node)
        buffer_append(&items, &ending->about, sizeof ending->about);
    struct msg_endings file = {{(const void *)items.data, items.size / sizeof(struct msg_ending)}};
    message_encode(&endings.saving, OP_endings, 0, &file, false);
    buffer_release(&items);
    endings.changed = false;
    if (endings.saving.failed)
        buffer_release(&endings.saving);
    else
        uv_queue_work(endings.loop, &endings.work, write_file, after_writing);
}

static void note(const struct user *user, const char *name, const char *text, bool lost) {
    struct ending *earlier = find(user->id, name);
    if (earlier)
        destroy(earlier);
    make_room(user->id);
    append((struct msg_ending){user->id, name, text, lost});
    endings.changed = true;
    save();
}

void endings_open(const struct user *user, const char *name) {
    if (*name)
        note(user, name,
             path_format("the session \"%s\", opened at %s, ended when the daemon was killed or "
                         "its machine went down",
                         name, text_date(time(NULL)).text)
                 .text,
             true);
}

void endings_close(const struct user *user, const char *name, const struct error *cause,
                   bool lost) {
    note(user, name,
         path_format("the session \"%s\" ended at %s: %s", name, text_date(time(NULL)).text,
                     cause ? cause->text : "its worker exited")
             .text,
         lost);
}

const struct msg_ending *endings_find(const struct user *user, const char *name) {
    const struct ending *ending = *name ? find(user->id, name) : NULL;
    return ending ? &ending->about : NULL;
}

void endings_load(struct supervisor *supervisor) {
    struct buffer file = {0};
    endings.loop = supervisor->loop;
    endings.path = path_format("%s/endings", paths_state_dir(&supervisor->config).text);
    struct kept_message *stored =
        buffer_read_file(&file, endings.path.text, MAX_FRAME_BYTES)
            ? NULL
            : message_keep(&(struct message){.frame = {file.data, file.size}});
    if (stored && stored->message.op == OP_endings)
        for (size_t i = 0; i < stored->message.as.endings.endings.count; i++)
            append(stored->message.as.endings.endings.items[i]);
    message_destroy(stored);
    buffer_release(&file);
}

void endings_release(void) {
    LIST_EACH (struct ending, ending, &endings.all, node)
        destroy(ending);
}
