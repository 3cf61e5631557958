/* Views for transfers and launches. */
#include "access.h"

#include "evaluate.h"
#include "store.h"
#include "variable.h"

#include <string.h>

/* No known device asks for more of a sub-buffer's offset. */
#define ALIAS_ALIGNMENT 4096

/* A plain copy of stored elements is read where they are, which saves a launch for `a[i]`. */
static void see_through_copy(struct source *source) {
    const struct value *value = source->value;
    if (value->kind != NODE_CAST || !layout_is_whole(&source->layout, &value->type))
        return;
    const struct source *inner = &value->edges[0].source;
    if (value_is_stored(inner->value) && inner->layout.type.dtype == value->type.dtype)
        *source = *inner;
}

static bool is_run(struct source source) {
    cls_dtype own = source.value->type.dtype;
    return layout_is_contiguous(&source.layout) &&
           (own == CLS_RAW ||
            (own == source.layout.type.dtype && layout_is_aligned(&source.layout)));
}

/* The worker makes an alias only once its parent's work has begun, and that could be waiting for an
 * event that the caller has yet to signal. */
static bool suits_alias(const struct work *work, const struct layout *layout) {
    return layout_is_contiguous(layout) && layout->type.count &&
           layout->offset % ALIAS_ALIGNMENT == 0 && !work->session->counts.open_user_events;
}

static cls_status create_alias(struct work *work, struct access *access) {
    const struct layout *layout = &access->source.layout;
    if (!(access->id = access->alias = id_take(work->session)))
        return thread_error()->code;
    struct msg_view request = {access->alias, access->source.value->id, (uint64_t)layout->offset,
                               layout->type.bytes};
    return request_send(work->session, OP_view, &request, NULL, -1);
}

bool access_repeats(const cls_array *array) {
    struct layout layout = array_layout(array);
    return array->variable && layout_may_repeat(&layout);
}

static bool are_same_elements(const struct layout *a, const struct layout *b) {
    return a->type.dtype == b->type.dtype && layout_equal(a, b);
}

bool access_overlap_in_part(const cls_array *first, const cls_array *second) {
    if (first == second || !first->variable || first->variable != second->variable)
        return false;
    struct layout a = array_layout(first), b = array_layout(second);
    return layout_may_overlap(&a, &b) && !are_same_elements(&a, &b);
}

cls_status access_open(struct work *work, struct access *access, cls_array *array, unsigned how) {
    struct source *source = &access->source;
    *access = (struct access){.how = how, .array = array};
    if (array && !array->variable) {
        access->id = array->handle.id;
        return handle_check(&array->handle, work->session, work->context, "array");
    }
    struct source found;
    if (how & ACCESS_WRITES ? array_target(work, array, &found)
                            : array_source(work, array, "array", &found))
        return thread_error()->code;
    *source = found;
    if (how == ACCESS_READS)
        see_through_copy(source);
    value_hold(source->value);
    bool is_direct = how & ACCESS_ALONE ? layout_is_whole(&source->layout, &source->value->type)
                                        : is_run(*source);
    bool may_alias = how & ACCESS_ALONE && !(how & ACCESS_NO_ALIAS);
    bool has_alias = !is_direct && may_alias && suits_alias(work, &source->layout);
    if (!is_direct && !has_alias) {
        cls_status status = store_stand_in(work, *source, !(how & ACCESS_ALL), &access->copy);
        access->id = status ? 0 : access->copy->id;
        return status;
    }
    if (how & ACCESS_WRITES ? store_protect(work, *source) : evaluate(work, source->value))
        return thread_error()->code;
    access->id = source->value->id;
    access->offset = has_alias ? 0 : (uint64_t)source->layout.offset;
    return has_alias ? create_alias(work, access) : CLS_OK;
}

static cls_status remember_original(struct work *work, struct access *access) {
    if (!access->copy || access->original)
        return CLS_OK;
    return store_stand_in(work, value_whole(access->copy), true, &access->original);
}

cls_status access_share(struct work *work, struct access *first, struct access *second) {
    const struct layout *a = &first->source.layout, *b = &second->source.layout;
    if (!first->source.value || first->source.value != second->source.value ||
        !layout_may_overlap(a, b))
        return CLS_OK;
    if (first->copy && second->copy && are_same_elements(a, b)) {
        first->how |= second->how;
        second->id = first->id;
        value_drop(work->session, second->copy);
        second->copy = NULL;
        second->how = ACCESS_READS;
        return CLS_OK;
    }
    if (!(first->how & second->how & ACCESS_WRITES))
        return CLS_OK;
    return remember_original(work, first) ? thread_error()->code : remember_original(work, second);
}

static cls_status write_changes(struct work *work, struct access *access, struct source target) {
    struct source both[] = {value_whole(access->copy), value_whole(access->original)};
    size_t unit = layout_word_size(&target.layout);
    if (layout_as_words(&target.layout, unit) || layout_as_words(&both[0].layout, unit) ||
        layout_as_words(&both[1].layout, unit))
        return thread_error()->code;
    const struct array_type *words = &target.layout.type;
    struct node compare = {NODE_CALL, CLS_BOOL, .function = FUNCTION_not_equal};
    struct node choose = {NODE_CALL, words->dtype, .function = FUNCTION_where};
    struct value *changed = value_compute(work->session, &compare, words, both, 2), *merged = NULL;
    if (changed)
        merged = value_compute(work->session, &choose, words,
                               (struct source[]){value_whole(changed), both[0], target}, 3);
    value_drop(work->session, changed);
    cls_status status =
        merged ? store_assign(work, target, value_whole(merged)) : thread_error()->code;
    value_drop(work->session, merged);
    return status;
}

/* What `blocking` does for a write, this does for the kernel that writes its copy back. */
static cls_status hold_back_other_queues(struct work *work, cls_array *array) {
    struct source written;
    if (array_source(work, array, "array", &written))
        return thread_error()->code;
    if (!value_is_stored(written.value))
        return CLS_OK;
    struct msg_marker marker = {.array = written.value->id};
    return WORK_SEND(work, OP_marker, &marker);
}

cls_status access_close(struct work *work, struct access *access, cls_status status) {
    struct source target;
    value_drop(work->session, access->source.value);
    if (!status && access->copy && access->how & ACCESS_WRITES &&
        !(status = array_source(work, access->array, "array", &target)))
        status = access->original ? write_changes(work, access, target)
                                  : store_assign(work, target, value_whole(access->copy));
    if (!status && access->copy && access->how & ACCESS_BLOCKS)
        status = hold_back_other_queues(work, access->array);
    if (access->alias)
        id_release(work->session, access->alias, true);
    value_drop(work->session, access->copy);
    value_drop(work->session, access->original);
    return status;
}
