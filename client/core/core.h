/* All that the library's core offers to the layers above it: sessions, requests, events, handles,
 * transfers and builds. They include this header and none of its parts. */
#pragma once

#include "answers.h"
#include "build.h"
#include "client/link/absence.h"
#include "client/link/daemons.h"
#include "client/link/tokens.h"
#include "handle.h"
#include "leave.h"
#include "request.h"
#include "transfer.h"
