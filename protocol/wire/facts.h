/* What both sides must know of a driver's answers about its devices. Queries are OpenCL's numbers.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define LAST_LASTING_QUERY 0x400a

/* The core's queries and NVIDIA's, whose answers never change and so come with the list of devices.
 */
static inline bool device_query_is_lasting(uint64_t query) {
    return (query >= 0x1000 && query <= 0x1076) || (query >= 0x4000 && query <= LAST_LASTING_QUERY);
}

/* Two queries of cl_khr_spirv_queries give pointers to strings. The strings travel in their place,
 * each with its NUL. */
static inline bool device_query_lists_texts(uint64_t query) {
    return query == 0x12b9 || query == 0x12ba;
}

/* 21 for "OpenCL 2.1 ..." or "OpenCL C 2.1 ...", and 0 for a text with no such number. */
static inline unsigned version_number(const char *text) {
    const char *at = text + strcspn(text, "0123456789");
    bool is_version = *at && at[1] == '.' && at[2] >= '0' && at[2] <= '9';
    return is_version ? (unsigned)(at[0] - '0') * 10 + (unsigned)(at[2] - '0') : 0;
}
