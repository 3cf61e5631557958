/* Takes the place of the relay and of local.c on a system that the daemon does not run on. */
#include "local.h"

bool local_find_drivers(struct survey *survey) {
    return false;
}

cls_status local_write_vendors(const char *icd, struct buffer *folder) {
    return CLS_OK;
}

static int relay_main(int argc, char **argv) {
    cli_next_option(argc, argv, "", NULL);
    return cli_report(fail(CLS_E_UNSUPPORTED, "the relay runs beside the daemon, on Linux"));
}

const struct cli_command command_relay = {"relay", "what ssh runs on the daemon's machine",
                                          "usage: clserve relay\n\nIt runs only on Linux.\n",
                                          relay_main};
