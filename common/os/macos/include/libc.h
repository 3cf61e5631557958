/* What glibc has and macOS's C library lacks. Every file is compiled with this first. */
#pragma once

#include "common/os/portable/gnu.h"

#include <crt_externs.h>
#include <limits.h>
#include <unistd.h>
#include <xlocale.h>

#define environ (*_NSGetEnviron())
#define program_invocation_short_name getprogname()
#define st_mtim st_mtimespec
#define TCP_KEEPIDLE TCP_KEEPALIVE
