/* Objects' lifetimes, and the forms of OpenCL's answers. */
#include "icd.h"

#define LIST_BUCKETS 16381

struct dispatch dispatch;

static struct {
    pthread_mutex_t lock;
    struct object *buckets[LIST_BUCKETS];
    uint64_t last_serial;
} listed = {.lock = PTHREAD_MUTEX_INITIALIZER};

void *object_create(enum kind kind, size_t size, void (*destroy)(void *)) {
    struct object *object = calloc(1, size);
    if (object)
        *object = (struct object){&dispatch.table, kind, 1, 1, destroy};
    return object;
}

void object_free(void *object) {
    *(volatile enum kind *)&((struct object *)object)->kind = 0;
    free(object);
}

void *object_hold(void *object) {
    ((struct object *)object)->holds++;
    return object;
}

bool object_try_hold(void *given) {
    struct object *object = given;
    unsigned count = object->holds;
    while (count && !atomic_compare_exchange_weak(&object->holds, &count, count + 1))
        continue;
    return count;
}

void object_drop(void *given) {
    struct object *object = given;
    if (object && !--object->holds)
        object->destroy(object);
}

cl_int object_invalid(enum kind kind) {
    static const cl_int codes[] = {
        CL_INVALID_PLATFORM,      CL_INVALID_DEVICE,  CL_INVALID_CONTEXT,
        CL_INVALID_COMMAND_QUEUE, CL_INVALID_EVENT,   CL_INVALID_MEM_OBJECT,
        CL_INVALID_SAMPLER,       CL_INVALID_PROGRAM, CL_INVALID_KERNEL};
    return codes[kind - KIND_PLATFORM];
}

cl_int object_retain(void *object, enum kind kind) {
    if (!is_a(object, kind))
        return object_invalid(kind);
    ((struct object *)object_hold(object))->references++;
    return CL_SUCCESS;
}

cl_int object_release(void *given, enum kind kind) {
    struct object *object = given;
    unsigned count = is_a(object, kind) ? object->references : 0;
    while (count && !atomic_compare_exchange_weak(&object->references, &count, count - 1))
        continue;
    if (!count)
        return object_invalid(kind);
    object_drop(object);
    return CL_SUCCESS;
}

/* With the lock held. */
static struct object **slot_of(const void *address) {
    struct object **slot = &listed.buckets[(uintptr_t)address % LIST_BUCKETS];
    while (*slot && *slot != address)
        slot = &(*slot)->next_listed;
    return slot;
}

void object_list(void *given) {
    struct object *object = given;
    pthread_mutex_lock(&listed.lock);
    object->serial = ++listed.last_serial;
    *slot_of(object) = object;
    pthread_mutex_unlock(&listed.lock);
}

void object_unlist(void *object) {
    pthread_mutex_lock(&listed.lock);
    struct object **slot = slot_of(object);
    if (*slot)
        *slot = (*slot)->next_listed;
    pthread_mutex_unlock(&listed.lock);
}

uint64_t object_serial(const void *address) {
    pthread_mutex_lock(&listed.lock);
    const struct object *object = *slot_of(address);
    uint64_t serial = object ? object->serial : 0;
    pthread_mutex_unlock(&listed.lock);
    return serial;
}

void objects_unlock(void) {
    pthread_mutex_init(&listed.lock, NULL);
}

void *created(void *object, cl_int result, cl_int *result_out) {
    if (result_out)
        *result_out = result;
    if (result)
        object_drop(object);
    return result ? NULL : object;
}

cl_int destructor_add(struct destructor *_Atomic *list, void (*function)(void), void *data) {
    if (!function)
        return CL_INVALID_VALUE;
    struct destructor *destructor = malloc(sizeof *destructor);
    if (!destructor)
        return CL_OUT_OF_HOST_MEMORY;
    *destructor = (struct destructor){*list, function, data};
    while (!atomic_compare_exchange_weak(list, &destructor->next, destructor))
        continue;
    return CL_SUCCESS;
}

bool destructor_take(struct destructor *_Atomic *list, struct destructor *destructor) {
    struct destructor *first = *list;
    if (!first)
        return false;
    *destructor = *first;
    *list = first->next;
    free(first);
    return true;
}

cl_int answer(struct query query, const void *bytes, size_t size) {
    if (query.value && query.room < size)
        return CL_INVALID_VALUE;
    if (query.value && size)
        memcpy(query.value, bytes, size);
    if (query.size)
        *query.size = size;
    return CL_SUCCESS;
}

cl_int answer_text(struct query query, const char *text) {
    return answer(query, text, strlen(text) + 1);
}

bool properties_keep(struct properties *properties, const cl_ulong *given) {
    size_t count = 0;
    *properties = (struct properties){0};
    for (; given && given[count]; count += 2) {
        if (count + 2 >= COUNT_OF(properties->items))
            return false;
        for (size_t i = 0; i < count; i += 2)
            if (given[i] == given[count])
                return false;
        memcpy(properties->items + count, given + count, 2 * sizeof *given);
    }
    properties->size = given ? (count + 1) * sizeof *given : 0;
    return true;
}
