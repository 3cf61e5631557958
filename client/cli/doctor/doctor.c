/* clserve doctor: walks from the client to the device, and names the first thing that is broken. */
#include "client/core/core.h"
#include "common/os/clock.h"
#include "direct.h"
#include "protocol/transport/url.h"
#include "protocol/wire/bounds.h"

#include <string.h>

#define STEP_SECONDS 60
#define TURN_SECONDS 10
#define TRIAL_SECONDS 300
#define TRIAL_POLL (100 * MILLISECOND)

struct doctor {
    struct settings settings;
    bool is_local;
    struct verdicts verdicts;
    struct kept_message *diagnosis;
    cls_devices *devices;
    struct direct direct;
};

/* The library's errors carry their own fix. Returns false. */
static bool blame(struct doctor *doctor, const char *stage) {
    verdicts_add(&doctor->verdicts, stage, STATE_BROKEN, "%s", cls_error());
    return false;
}

static bool reach(struct doctor *doctor) {
    const char *address = doctor->settings.options.url;
    struct verdicts *verdicts = &doctor->verdicts;
    struct url url;
    if (url_parse(address, &url, thread_error()))
        return blame(doctor, "address");
    doctor->is_local = url.scheme == URL_UNIX;
    struct channel channel;
    cls_status status =
        channel_open(&channel, &doctor->settings, (struct msg_hello){.control = true},
                     clock_after(STEP_SECONDS));
    bool refused = status == CLS_E_DENIED || status == CLS_E_LIMIT;
    if (status != CLS_E_ADDRESS)
        verdicts_add(verdicts, "address", STATE_OK, "%s", address);
    if (!status) {
        const struct msg_welcome *welcome = &channel.welcome->message.as.welcome;
        verdicts_add(verdicts, "connection", STATE_OK, "clserved %s, over %s", welcome->daemon,
                     channel.transport.name);
        verdicts_add(verdicts, "admission", STATE_OK, "as %s", welcome->user);
    } else if (status == CLS_E_ADDRESS) {
        blame(doctor, "address");
    } else {
        blame(doctor, refused ? "admission" : "connection");
    }
    channel_close(&channel);
    return !status;
}

/* Where a driver fails for the daemon and works here, the environment may be the difference. */
static void compare_environments(struct doctor *doctor, const struct msg_verdict *verdict) {
    const struct survey *here = &doctor->direct.survey;
    for (const struct surveyed_driver *driver = here->drivers; driver < here->drivers + here->count;
         driver++) {
        bool is_about = !strncmp(verdict->text, driver->library, strlen(driver->library));
        const char *variable =
            is_about && driver->devices.count ? direct_needed_variable(driver->library) : NULL;
        if (variable)
            verdicts_advise(&doctor->verdicts,
                            "it works in this shell only because of an environment variable: add "
                            "the option driver_env = %s; then restart the daemon",
                            variable);
    }
}

static struct kept_message *ask_again(struct channel *channel, const struct msg_diagnose *query) {
    struct message message;
    uint64_t deadline = clock_after(STEP_SECONDS);
    link_send(&channel->link, OP_diagnose, 1, query);
    if (link_flush_until(&channel->link, deadline, thread_error()) ||
        link_receive_until(&channel->link, &message, deadline, thread_error()))
        return NULL;
    if (message.op == OP_diagnosis)
        return message_keep(&message);
    (void)fail(CLS_E_PROTOCOL, "the daemon answered diagnose with %s", message.name);
    return NULL;
}

/* Waits while the daemon tries drivers inside and outside its sandbox. NULL after a failure. */
static struct kept_message *diagnose(struct doctor *doctor, struct msg_diagnose query) {
    struct channel channel;
    struct kept_message *answer = NULL;
    uint64_t deadline = clock_after(TRIAL_SECONDS);
    channel_ask(&channel, &doctor->settings, OP_diagnose, &query, OP_diagnosis,
                clock_after(STEP_SECONDS), &answer);
    while (answer && answer->message.as.diagnosis.pending && clock_now() < deadline) {
        message_destroy(answer);
        clock_sleep_until(clock_now() + TRIAL_POLL);
        answer = ask_again(&channel, &query);
    }
    channel_close(&channel);
    return answer;
}

/* For a device that is listed and does not work: says whether the sandbox is why. */
static void suspect_sandbox(struct doctor *doctor) {
    char index[24];
    snprintf(index, sizeof index, "%zu", cls_devices_chosen(doctor->devices)->index);
    struct kept_message *answer = diagnose(doctor, (struct msg_diagnose){.try_device = index});
    if (!answer)
        return;
    /* A daemon that does not know `try_device` gives all its verdicts. */
    field_list_verdict given = answer->message.as.diagnosis.verdicts;
    if (given.count == 1)
        verdicts_advise(&doctor->verdicts, "%s; %s", given.items->text, given.items->fix);
    else
        verdicts_advise(&doctor->verdicts,
                        "start the daemon with log_level = debug for the driver's own words");
    message_destroy(answer);
}

static bool ask_daemon(struct doctor *doctor) {
    doctor->diagnosis = diagnose(doctor, (struct msg_diagnose){.try_drivers = true});
    if (!doctor->diagnosis)
        return blame(doctor, "connection");
    field_list_verdict given = doctor->diagnosis->message.as.diagnosis.verdicts;
    for (const struct msg_verdict *verdict = given.items; verdict < given.items + given.count;
         verdict++) {
        verdicts_add(&doctor->verdicts, verdict->stage, verdict->state, "%s", verdict->text);
        verdicts_advise(&doctor->verdicts, "%s", verdict->fix);
        if (doctor->is_local && strcmp(verdict->state, STATE_OK) != 0)
            compare_environments(doctor, verdict);
    }
    if (cls_devices_list(&cli_connect_options, &doctor->devices)) {
        /* Its reasons are those above. */
        bool explained = verdicts_first_broken(&doctor->verdicts);
        verdicts_add(&doctor->verdicts, "device", STATE_BROKEN, "%.*s",
                     explained ? (int)strcspn(cls_error(), ";") : (int)strlen(cls_error()),
                     cls_error());
        return false;
    }
    const cls_device *device = cls_devices_chosen(doctor->devices);
    verdicts_add(&doctor->verdicts, "device", STATE_OK, "%zu: %s (%s)", device->index, device->name,
                 device->type);
    return true;
}

static cls_status square(cls_session *session, int32_t *values, size_t count) {
    static const char source[] =
        "kernel void square(global int *a) { int i = get_global_id(0); a[i] *= a[i]; }";
    cls_view view = cls_view_of(values, CLS_INT32, CLS_SHAPE(count));
    cls_program *program;
    cls_kernel *kernel;
    cls_array *array;
    if (cls_program_build(session, source, NULL, &program) ||
        cls_kernel_create(program, "square", &kernel) || cls_array_upload(session, &view, &array) ||
        cls_kernel_run(kernel, CLS_RANGE(count), CLS_ARGS(cls_arg_array(array))))
        return thread_error()->code;
    return cls_array_read(array, &view);
}

static bool run_kernel(struct doctor *doctor) {
    int32_t values[64];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = (int32_t)i;
    cls_session *session;
    cls_status status = cls_connect(&cli_connect_options, &session);
    if (status == CLS_E_BUSY)
        return blame(doctor, "admission");
    if (status) {
        blame(doctor, "worker");
        suspect_sandbox(doctor);
        return false;
    }
    status = square(session, values, COUNT_OF(values));
    for (size_t i = 0; !status && i < COUNT_OF(values); i++)
        if (values[i] != (int32_t)(i * i))
            status = fail(CLS_E_DRIVER, "the device squared %zu to %d", i, (int)values[i]);
    if (status) {
        blame(doctor, "kernel");
        suspect_sandbox(doctor);
    } else {
        verdicts_add(&doctor->verdicts, "kernel", STATE_OK, "built, ran and gave the right result");
    }
    cls_disconnect(session);
    return !status;
}

static void print_verdict(const struct msg_verdict *verdict) {
    char label[64];
    snprintf(label, sizeof label, "  %-7.7s %-17.30s ", verdict->state, verdict->stage);
    cli_put_text(stdout, label, false);
    cli_put_text(stdout, verdict->text, false);
    if (*verdict->fix) {
        printf("\n%28sfix: ", "");
        cli_put_text(stdout, verdict->fix, false);
    }
    putchar('\n');
}

static void print_direct(const struct direct *direct) {
    struct verdicts verdicts = {0};
    direct_judge(direct, &verdicts);
    if (verdicts.count)
        puts("\nOpenCL on this machine without the daemon, which clserve itself does not need:");
    for (size_t i = 0; i < verdicts.count; i++)
        print_verdict(&verdicts.items[i]);
    verdicts_release(&verdicts);
}

static void print_report(const struct doctor *doctor, bool serves) {
    const struct msg_verdict *broken = verdicts_first_broken(&doctor->verdicts);
    puts("Through the daemon:");
    for (size_t i = 0; i < doctor->verdicts.count; i++)
        print_verdict(&doctor->verdicts.items[i]);
    print_direct(&doctor->direct);
    const char *ending = ".";
    if (broken)
        ending =
            serves ? ", but it has no GPU. The first thing to fix:" : ". The first thing to fix:";
    printf("\nThe daemon %s%s\n", serves ? "serves you" : "cannot serve you", ending);
    if (broken)
        print_verdict(broken);
}

static int doctor_main(int argc, char **argv) {
    static const struct option options[] = {{DIRECT_OPTION, no_argument, NULL, 'd'}, {0}};
    static struct doctor doctor;
    if (cli_next_option(argc, argv, "", options) == 'd')
        return direct_main();
    if (optind < argc)
        cli_usage_error("doctor takes no arguments");
    cli_connect_options.timeout = STEP_SECONDS;
    if (!cli_connect_options.wait)
        cli_connect_options.wait = TURN_SECONDS;
    direct_survey(&doctor.direct);
    bool serves = settings_init(&doctor.settings, &cli_connect_options)
                      ? blame(&doctor, "address")
                      : reach(&doctor) && ask_daemon(&doctor) && run_kernel(&doctor);
    print_report(&doctor, serves);
    verdicts_release(&doctor.verdicts);
    message_destroy(doctor.diagnosis);
    cls_devices_destroy(doctor.devices);
    direct_release(&doctor.direct);
    settings_release(&doctor.settings);
    return serves ? EXIT_OK : EXIT_FAILED;
}

const struct cli_command command_doctor = {
    "doctor", "find out why the daemon or its GPU cannot be used",
    "usage: clserve doctor\n\n"
    "Walks from this client to the device, runs a kernel there, and names the first thing\n"
    "that is broken and its fix. Exits with 1 if the daemon cannot serve you; with\n"
    "--device gpu, if it cannot serve you a GPU.\n",
    doctor_main, RUNS_KERNELS};
