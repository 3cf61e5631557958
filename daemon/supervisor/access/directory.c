/* Looks up accounts and groups, off the loop. */
#include "directory.h"

#include "protocol/wire/bounds.h"

#include <errno.h>
#include <grp.h>
#include <pthread.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_RECORD_BYTES (16 * KIB)
#define MAX_RECORD_BYTES (64 * MIB)
#define MAX_GROUPS 4096

/* All but `node`, `queries` and `stale` is its thread's until `finished`. */
struct look_up {
    struct list node, queries;
    bool stale, finished;
    char name[MAX_USER_NAME + 1];
    uid_t uid;
    struct buffer users, groups; /* the allowed names, each with its NUL */
    struct buffer record;        /* room for the C library */
    struct directory_entry entry;
};

static struct {
    const struct config *config;
    struct list look_ups;
    uv_async_t wake;
    pthread_mutex_t lock; /* for `closed`, and each look-up's `finished` */
    bool closed;
} directory = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Takes the result of a get*_r call. True if it is to be repeated, now that there is more room. */
static bool needs_more_room(struct look_up *look_up, int result) {
    size_t room = 2 * look_up->record.capacity;
    if (result == ERANGE && room <= MAX_RECORD_BYTES && buffer_reserve(&look_up->record, room))
        return true;
    /* Besides 0, these are what C libraries return for a name that does not exist. */
    if (result && result != ENOENT && result != ESRCH && result != EBADF && result != EPERM)
        look_up->entry.problem = result;
    return false;
}

static bool find_account(struct look_up *look_up, const char *name, uid_t uid,
                         struct passwd *account) {
    struct buffer *room = &look_up->record;
    struct passwd *found = NULL;
    int result;
    do
        result = name ? getpwnam_r(name, account, room->data, room->capacity, &found)
                      : getpwuid_r(uid, account, room->data, room->capacity, &found);
    while (needs_more_room(look_up, result));
    return found;
}

static bool find_group(struct look_up *look_up, const char *name, struct group *group) {
    struct buffer *room = &look_up->record;
    struct group *found = NULL;
    while (needs_more_room(look_up, getgrnam_r(name, group, room->data, room->capacity, &found)))
        continue;
    return found;
}

/* Returns the account's own group. */
static gid_t identify(struct look_up *look_up) {
    struct directory_entry *entry = &look_up->entry;
    const char *name = *look_up->name ? look_up->name : NULL;
    struct passwd account = {.pw_gid = (gid_t)-1};
    if (!buffer_reserve(&look_up->record, FIRST_RECORD_BYTES))
        entry->problem = ENOMEM;
    bool listed = !entry->problem && find_account(look_up, name, look_up->uid, &account);
    entry->found = listed || !name;
    entry->uid = listed ? account.pw_uid : look_up->uid;
    if (listed && strlen(account.pw_name) <= MAX_USER_NAME && !strpbrk(account.pw_name, "/:"))
        snprintf(entry->name, sizeof entry->name, "%s", account.pw_name);
    else
        snprintf(entry->name, sizeof entry->name, "#%u", (unsigned)entry->uid);
    return account.pw_gid;
}

static void check_users(struct look_up *look_up) {
    struct directory_entry *entry = &look_up->entry;
    for (size_t at = 0; at < look_up->users.size; at += strlen(look_up->users.data + at) + 1) {
        const char *name = look_up->users.data + at;
        struct passwd account;
        if (!strcmp(name, "*"))
            entry->in_allow_user = true;
        else if (find_account(look_up, name, 0, &account))
            entry->in_allow_user |= account.pw_uid == entry->uid;
        else
            buffer_printf(&entry->warnings, "allow_user names \"%s\", which is no account\n", name);
    }
}

static void check_groups(struct look_up *look_up, gid_t own) {
    struct directory_entry *entry = &look_up->entry;
    gid_t groups[MAX_GROUPS];
    int count = MAX_GROUPS;
    if (!look_up->groups.size)
        return;
    getgrouplist(entry->name, own, groups, &count);
    for (size_t at = 0; at < look_up->groups.size; at += strlen(look_up->groups.data + at) + 1) {
        const char *name = look_up->groups.data + at;
        struct group group;
        if (!find_group(look_up, name, &group)) {
            buffer_printf(&entry->warnings,
                          "allow_group names \"%s\", which is no group; give one a line\n", name);
            continue;
        }
        buffer_append(&entry->allowed_groups, &group.gr_gid, sizeof group.gr_gid);
        for (int i = 0; i < LESSER(count, MAX_GROUPS); i++)
            entry->in_allow_group |= groups[i] == group.gr_gid;
    }
}

static void finish(struct look_up *look_up) {
    pthread_mutex_lock(&directory.lock);
    look_up->finished = true;
    if (!directory.closed)
        uv_async_send(&directory.wake);
    pthread_mutex_unlock(&directory.lock);
}

static void *run(void *argument) {
    struct look_up *look_up = argument;
    gid_t own = identify(look_up);
    if (!look_up->entry.problem) {
        check_users(look_up);
        check_groups(look_up, own);
    }
    if (look_up->users.failed || look_up->groups.failed || look_up->entry.allowed_groups.failed)
        look_up->entry.problem = ENOMEM;
    finish(look_up);
    return NULL;
}

static void copy_names(struct buffer *copy, const option_list *names) {
    for (size_t i = 0; i < names->count; i++)
        buffer_append(copy, names->items[i], strlen(names->items[i]) + 1);
}

static struct look_up *start(const char *name, uid_t uid) {
    struct look_up *look_up = calloc(1, sizeof *look_up);
    if (!look_up)
        return NULL;
    snprintf(look_up->name, sizeof look_up->name, "%s", name);
    look_up->uid = uid;
    copy_names(&look_up->users, &directory.config->allow_user);
    copy_names(&look_up->groups, &directory.config->allow_group);
    list_append(&directory.look_ups, &look_up->node);
    pthread_t thread;
    int problem = pthread_create(&thread, NULL, run, look_up);
    if (problem) {
        look_up->entry.problem = problem;
        finish(look_up);
    } else {
        pthread_detach(thread);
    }
    return look_up;
}

static struct look_up *find_or_start(const char *name, uid_t uid) {
    LIST_EACH (struct look_up, look_up, &directory.look_ups, node)
        if (!look_up->stale && look_up->uid == uid && !strcmp(look_up->name, name))
            return look_up;
    return start(name, uid);
}

void directory_ask(struct directory_query *query, const char *name, uid_t uid) {
    if (list_linked(&query->node))
        return;
    struct look_up *look_up = find_or_start(name ? name : "", uid);
    if (look_up)
        list_append(&look_up->queries, &query->node);
    else
        query->done(query, &(struct directory_entry){.problem = ENOMEM});
}

void directory_cancel(struct directory_query *query) {
    list_remove(&query->node);
}

static void conclude(struct look_up *look_up) {
    list_remove(&look_up->node);
    for (struct directory_query *query;
         (query = LIST_FIRST_OF(&look_up->queries, struct directory_query, node));) {
        list_remove(&query->node);
        if (look_up->stale)
            directory_ask(query, look_up->name, look_up->uid);
        else
            query->done(query, &look_up->entry);
    }
    struct buffer *buffers[] = {&look_up->users, &look_up->groups, &look_up->record,
                                &look_up->entry.allowed_groups, &look_up->entry.warnings};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_release(buffers[i]);
    free(look_up);
}

static void on_wake(uv_async_t *unused) {
    LIST_EACH (struct look_up, look_up, &directory.look_ups, node) {
        pthread_mutex_lock(&directory.lock);
        bool finished = look_up->finished;
        pthread_mutex_unlock(&directory.lock);
        if (finished)
            conclude(look_up);
    }
}

void directory_init(uv_loop_t *loop, const struct config *config) {
    directory.config = config;
    uv_async_init(loop, &directory.wake, on_wake);
}

void directory_invalidate(void) {
    LIST_EACH (struct look_up, look_up, &directory.look_ups, node)
        look_up->stale = true;
}

/* A thread that still waits for the directory ends with the process. */
void directory_release(void) {
    pthread_mutex_lock(&directory.lock);
    directory.closed = true;
    pthread_mutex_unlock(&directory.lock);
}

void directory_find_now(uid_t uid, struct directory_entry *entry) {
    struct look_up look_up = {.uid = uid};
    identify(&look_up);
    buffer_release(&look_up.record);
    *entry = look_up.entry;
}
