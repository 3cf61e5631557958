/* Keeps the list of needs, and words it. */
#include "needs.h"

#include "common/base/allocate.h"

static const struct {
    const char *refused, *option;
} words[] = {
    [NEED_READ] = {"reading", "sandbox_read"},
    [NEED_WRITE] = {"writing", "sandbox_write"},
    [NEED_CALL] = {"the system call", "sandbox_call"},
    [NEED_VARIABLE] = {"the environment variable", "driver_env"},
};

void needs_add(struct needs *needs, enum need_kind kind, const char *name) {
    for (size_t i = 0; i < needs->count; i++)
        if (needs->items[i].kind == kind && !strcmp(needs->items[i].name, name))
            return;
    if (needs->count < MAX_NEEDS)
        needs->items[needs->count++] = (struct need){kind, allocate_copy(name, strlen(name)), true};
}

struct strs needs_widen(const struct needs *needs, enum need_kind kind, struct strs usual) {
    const char **items = allocate((usual.count + needs->count) * sizeof *items);
    size_t count = 0;
    for (; count < usual.count; count++)
        items[count] = usual.items[count];
    for (size_t i = 0; i < needs->count; i++)
        if (needs->items[i].granted && needs->items[i].kind == kind)
            items[count++] = needs->items[i].name;
    return (struct strs){items, count};
}

size_t needs_describe(const struct needs *needs, struct buffer *refused, struct buffer *lines) {
    size_t count = 0;
    for (const struct need *need = needs->items; need < needs->items + needs->count; need++) {
        if (!need->granted)
            continue;
        int size = (int)strcspn(need->name, need->kind == NEED_VARIABLE ? "=" : "");
        const char *comma = count++ ? ", " : "";
        const char *quote = strcspn(need->name, " #;") < (size_t)size ? "\"" : "";
        buffer_printf(refused, "%s%s %.*s", comma, words[need->kind].refused, size, need->name);
        buffer_printf(lines, "%s`%s = %s%.*s%s`", comma, words[need->kind].option, quote, size,
                      need->name, quote);
    }
    return count;
}
