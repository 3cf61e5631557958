/* Reads as much of a SPIR-V module as the calls that take one must check. */
#pragma once

#include "protocol/wire/message.h"

/* Whether it has SPIR-V's header, and then only whole instructions. */
bool spirv_is_module(struct bytes module);
/* The size of a specialisation constant's value; 0 if no constant has this id. */
size_t spirv_constant_size(struct bytes module, uint32_t spec_id);
