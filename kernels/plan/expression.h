/* Elementwise expressions, with NumPy's rules for their types. */
#pragma once

#include "protocol/array/dtype.h"
#include "protocol/array/number.h"

#define MAX_OPERANDS 16
#define MAX_NODES 128

enum function_id {
#define FUNCTION(name, ...) FUNCTION_##name,
#include "operations.def"
    FUNCTION_COUNT
};

/* From a function's arguments to the type that it computes in, and to its result. */
enum rule {
    RULE_SAME,     /* their common type */
    RULE_NUMERIC,  /* the same, with int8 for bool */
    RULE_QUOTIENT, /* the same, with float64 for integers */
    RULE_INEXACT,  /* the smallest float or complex type that holds them */
    RULE_PART,     /* the result is real */
    RULE_TEST,     /* the result is bool */
    RULE_LOGIC,    /* all are bool */
    RULE_SELECT    /* the first is bool */
};

struct function {
    const char *name;
    size_t arity;
    enum rule rule;
    const char *kinds;
};

extern const struct function functions[FUNCTION_COUNT];

/* An input: an array, an element of `type`, or a number whose type the others decide. */
struct operand {
    enum { OPERAND_ARRAY, OPERAND_VALUE, OPERAND_NUMBER } kind;
    struct array_type type;
    struct number number;
    unsigned char value[16];
};

/* What becomes of an index that is outside its axis. */
#define INDEX_MODES(X) X(raise) X(wrap) X(clip) X(drop)
#define DECLARE_INDEX_MODE(name) INDEX_##name,
enum index_mode { INDEX_MODES(DECLARE_INDEX_MODE) INDEX_MODE_COUNT };

enum node_kind {
    NODE_ARRAY,
    NODE_SCALAR,
    NODE_CALL,
    NODE_CAST,
    NODE_POSITION, /* where its input's element would lie, as int64 */
    NODE_OFFSET,   /* from an index, the axis's length and its stride, all int64 */
    NODE_TAKE      /* the element that lies its argument's offset away from its input's */
};

struct node {
    enum node_kind kind;
    cls_dtype dtype;
    bool weak;      /* it is made of numbers alone, so it yields to its neighbours' type */
    bool imaginary; /* the number is so many times j */
    size_t input;
    struct number number; /* of a weak scalar */
    unsigned char value[16];
    enum function_id function;
    enum index_mode mode;
    size_t args[3];
    cls_dtype arg_dtypes[3]; /* what each argument is converted to */
};

/* Arguments come before their callers, and the last node is the result. */
struct expression {
    size_t count;
    struct node nodes[MAX_NODES];
};

/* numpy.promote_types */
cls_dtype dtype_promote(cls_dtype a, cls_dtype b);
bool dtype_is_inexact(cls_dtype dtype);
/* The complex type that holds a float or complex type. */
cls_dtype dtype_complex(cls_dtype dtype);

extern const char *const index_modes[INDEX_MODE_COUNT];

/* Each of these appends a node. An argument that is a weak number must be no other node's. */
cls_status expression_append(struct expression *expression, struct node node, struct error *error);
cls_status expression_input(struct expression *expression, const struct operand *inputs,
                            size_t index, struct error *error);
cls_status expression_number(struct expression *expression, struct number number, bool imaginary,
                             struct error *error);
cls_status expression_call(struct expression *expression, enum function_id function,
                           const size_t *args, struct error *error);
/* Converts the last node. */
cls_status expression_cast(struct expression *expression, cls_dtype dtype, struct error *error);

/* `names` is a list with commas, or NULL for the order of first use. */
cls_status expression_parse(struct expression *expression, const char *text, const char *names,
                            const struct operand *inputs, size_t count, struct error *error);
