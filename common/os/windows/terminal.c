/* On Windows a child takes the console by itself, so there is nothing to lend. */
#include "common/os/terminal.h"

const bool terminal_is_lent_on_request = false;

void terminal_watch(struct terminal_loan *loan, process_id child) {}

bool terminal_lend(struct terminal_loan *loan, process_id child) {
    return false;
}

void terminal_take_back(struct terminal_loan *loan, process_id child) {}
