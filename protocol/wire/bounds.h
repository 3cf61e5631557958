/* The protocol's fixed limits. docs/internals/protocol.md states them. */
#pragma once

#include "common/base/macros.h"

#define PROTOCOL_VERSION 1
#define MAX_GREETING_BYTES (16 * KIB)
#define MAX_FRAME_BYTES (64 * MIB)
/* Room for the signature of a kernel with MAX_KERNEL_ARGS parameters. */
#define MAX_FRAME_VALUES (512 * KIB)
#define MAX_CHUNK_BYTES (4 * MIB)
/* An offer names a write's bytes in pieces of this size. */
#define PIECE_BYTES (256 * KIB)
#define MAX_OFFERED_PIECES 16
#define MAX_OBJECT_ID (4 * MIB - 1)
/* In a wait list, stands for an event that the client knows to have failed, however long ago. */
#define FAILED_EVENT_TAG UINT64_MAX
#define MAX_QUEUES 4096
/* NVIDIA's devices take the most: 32,764 bytes of arguments. */
#define MAX_KERNEL_ARGS 32768
/* Requests that have not finished, their staged bytes, and replies that the client has not read. */
#define MAX_BACKLOG_BYTES (64 * MIB)
/* How much further it grows for requests that wait for an OpenCL program's user event. */
#define MAX_GATED_BYTES (4096 * MIB)
/* What a request adds to the backlog beyond the size of its frame. */
#define REQUEST_OVERHEAD_BYTES 384
/* On a ring, transfers up to this size travel inside frames and larger ones through slots. */
#define INLINE_BYTES (64 * KIB)
/* How long an unnamed session waits for a client whose TCP connection was closed, not lost. */
#define CLOSED_LINK_MS 2000
