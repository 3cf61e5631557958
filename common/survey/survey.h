/* Why OpenCL does or does not see this machine's GPUs. The daemon asks this for itself, and
 * `clserve doctor` for the user who runs it. Linux only. */
#pragma once

#include "protocol/wire/message.h"

#define MAX_VERDICTS 128
#define MAX_DRIVERS 32

#define STATE_OK "ok"
#define STATE_NOTE "note"
#define STATE_BROKEN "broken"

/* Zeroed, it is empty. It owns each `text` and `fix`. */
struct verdicts {
    struct msg_verdict items[MAX_VERDICTS];
    size_t count;
};

/* `stage` and `state` must outlive the list. */
void verdicts_add(struct verdicts *verdicts, const char *stage, const char *state,
                  const char *format, ...) __attribute__((format(printf, 4, 5)));
/* Gives the latest verdict its fix. */
void verdicts_advise(struct verdicts *verdicts, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* NULL if there is none. */
const struct msg_verdict *verdicts_first_broken(const struct verdicts *verdicts);
void verdicts_release(struct verdicts *verdicts);

/* A registered driver, and what came of trying it. */
struct surveyed_driver {
    char *library;      /* "" if its vendor file cannot be read or is empty */
    char *origin;       /* the file or setting that named it */
    struct error fault; /* with code CLS_OK if it has devices */
    field_list_device devices;
};

struct survey {
    struct surveyed_driver drivers[MAX_DRIVERS];
    size_t count;
    bool of_daemon;
};

/* Lists the drivers that `named` gives as libraries, .icd files or folders;
 * with none named, those that an ICD loader would find. A further call adds new ones. */
void survey_find_drivers(struct survey *survey, struct strs named);
void survey_release(struct survey *survey);

/* A number that changes when a GPU's node, a vendor file or the list of libraries does. */
uint64_t survey_machine_state(void);

/* If the library does not load, sets `error` to CLS_E_NOT_FOUND and the
 * reason. This runs the library's code. */
void survey_explain_library(const char *library, struct error *error);

/* Judges the vendor files, the drivers' faults and the device nodes, in that order. */
void survey_judge(const struct survey *survey, struct verdicts *verdicts);
