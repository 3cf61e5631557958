/* Turns deferred values into one `fused` request. */
#pragma once

#include "value.h"

/* A bit for each step of a program. */
typedef unsigned __int128 step_set;
_Static_assert(MAX_NODES <= 8 * sizeof(step_set), "each step has a bit");

/* A value, at the elements that one index of the program's shape leads to. */
struct step {
    struct value *value;
    cls_dtype dtype;
    int64_t offset, strides[CLS_MAX_DIMS];
    uint32_t inputs; /* a bit for each that it reads */
    size_t result;   /* its number in the request */
    step_set checks; /* itself and those that it reads, as far as they can fail on their data */
};

struct program {
    cls_session *session;
    struct array_type shape;
    uint64_t stamp; /* of the values that are in it */
    /* What must be stored before the program can be made, or NULL. */
    struct value *obstacle;
    bool is_too_large;
    step_set checks; /* of all its steps */

    size_t step_count, input_count, output_count, request_steps;
    struct step steps[MAX_NODES];
    struct program_operand {
        struct source source; /* an output's value is the one whose memory it writes */
        bool is_taken;        /* any element of its value may be read */
        size_t step;
        struct value *made; /* that is stored once the request is sent */
        uint32_t new_id;
    } inputs[MAX_FUSED_INPUTS], outputs[MAX_FUSED_OUTPUTS];
    size_t text_size, values_size;
    char text[MAX_NODES * 40];
    unsigned char values[MAX_NODES * 16];
};

void program_begin(struct program *program, cls_session *session, const struct array_type *shape);
/* Adds what computes a value of the program's shape, and returns its number in the request. */
size_t program_add(struct program *program, struct value *value);
static inline bool program_is_stuck(const struct program *program) {
    return program->obstacle || program->is_too_large;
}

/* Whether the step has every element of its value once, in order. */
bool program_covers(const struct program *program, const struct step *step);
/* The bytes that it takes to read the step's inputs. */
uint64_t program_input_bytes(const struct program *program, const struct step *step);

/* Room for what a request points to. */
struct program_message {
    struct msg_operand operands[MAX_FUSED_OPERANDS];
    struct dtype_text dtypes[MAX_FUSED_OPERANDS];
};

/* Fills in all but the request's order and its ending. */
void program_to_message(struct program *program, struct program_message *room,
                        struct msg_fused *request);
