/* An intrusive circular list. A zeroed list is empty and a zeroed node is on no list. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct list {
    struct list *next, *previous;
};

#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

static inline bool list_empty(const struct list *list) {
    return !list->next || list->next == list;
}

static inline bool list_linked(const struct list *node) {
    return node->next != NULL;
}

static inline void list_append(struct list *list, struct list *node) {
    if (!list->next)
        list->next = list->previous = list;
    node->next = list;
    node->previous = list->previous;
    list->previous->next = node;
    list->previous = node;
}

/* Does nothing to a node that is on no list. */
static inline void list_remove(struct list *node) {
    if (!node->next)
        return;
    node->previous->next = node->next;
    node->next->previous = node->previous;
    node->next = node->previous = NULL;
}

/* The element that holds `node`, or NULL where `node` is the end of `list`. */
static inline void *list_element(const struct list *list, struct list *node, size_t offset) {
    return node && node != list ? (char *)node - offset : NULL;
}

#define LIST_FIRST_OF(list, type, member)                                                          \
    ((type *)list_element(list, (list)->next, offsetof(type, member)))
#define LIST_LAST_OF(list, type, member)                                                           \
    ((type *)list_element(list, (list)->previous, offsetof(type, member)))
#define LIST_NEXT_OF(list, item, type, member)                                                     \
    ((item) ? (type *)list_element(list, (item)->member.next, offsetof(type, member)) : NULL)

/* The body may remove `item`, and no other element. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `type` and `item` form a declaration. */
#define LIST_EACH(type, item, list, member)                                                        \
    for (type *item = LIST_FIRST_OF(list, type, member),                                           \
              *item##_next = LIST_NEXT_OF(list, item, type, member);                               \
         item; item = item##_next, item##_next = LIST_NEXT_OF(list, item, type, member))
/* NOLINTEND(bugprone-macro-parentheses) */
