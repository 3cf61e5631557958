/* What the factorisations share. Each works on a copy of its input, BLOCK columns at a time. */
#pragma once

#include "matrix.h"

#define BLOCK 32
#define NO_FAULT UINT32_MAX
#define FAULT_KINDS 2

/* What they compute in: double precision where the device has it, as NumPy does. */
cls_dtype factor_dtype(const struct run *run);
struct built *factor_build(struct run *run, const char *file);
/* An input, with its leading axes broadcast to the first `axes` of the result. */
struct matrix factor_input(struct run *run, struct strided view, size_t axes);

/* For each kind of fault, a place where kernels report the first matrix that has it. */
struct tensor faults_create(struct run *run);
/* Waits for the queue, and fails the run if a fault was reported. `problems` has a predicate for
 * each kind, such as "is singular". */
void faults_check(struct run *run, struct tensor faults, uint64_t batch,
                  const char *const problems[FAULT_KINDS]);

enum triangle { TRIANGLE_LOWER, TRIANGLE_UNIT_LOWER, TRIANGLE_UPPER };
/* Replaces b by the solution of a x = b. Only that triangle of `a` is read. */
void triangle_solve(struct run *run, struct matrix a, enum triangle triangle, struct matrix b);
