/* The survey's stage that tries a GPU's device nodes. */
#pragma once

#include "judge.h"

/* Whether they all open. If not, it adds a verdict that says why. */
bool nodes_judge(struct judge *judge, const struct gpu *gpu);
