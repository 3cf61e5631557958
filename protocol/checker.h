/* How clients, the supervisor and workers name the checker, a device that is never listed. */
#pragma once

#define CHECKER_NAME "checker"
#define CHECKER_DEVICE 255
