/* Child processes, on Windows. libuv's would share the program's Ctrl-C, and inherit its handles.
 */
#include "common/os/process.h"

#include "command_line.h"
#include "common/os/clock.h"
#include "common/os/socket.h"
#include "pipes.h"

#include <pthread.h>
#include <stdatomic.h>

#define FOLLOWING_TICK_MS 50
#define STREAM_COUNT 3
#define LIBRARY_UNLOADED 2

/* Returns 0 or an errno value. */
static int create(struct buffer *line, STARTUPINFOW *start, DWORD flags,
                  PROCESS_INFORMATION *made) {
    if (!*buffer_text(line))
        return ENOMEM;
    wchar_t *program = command_line_program(line->data);
    wchar_t *wide = program ? win32_widen(line->data) : NULL;
    bool is_made = wide && win32_check(CreateProcessW(program, wide, NULL, NULL, TRUE, flags, NULL,
                                                      NULL, start, made));
    int problem = is_made ? 0 : errno;
    free(program);
    free(wide);
    return problem;
}

/* The child inherits only these. A group of its own keeps Ctrl-C from it, and leaves it the console
 * to ask for a password on. */
static int create_on_pipes(struct buffer *line, HANDLE pipes[STREAM_COUNT],
                           PROCESS_INFORMATION *made) {
    DWORD flags = EXTENDED_STARTUPINFO_PRESENT | CREATE_NEW_PROCESS_GROUP | CREATE_SUSPENDED |
                  (GetConsoleCP() ? 0 : CREATE_NO_WINDOW);
    SIZE_T size = 0;
    InitializeProcThreadAttributeList(NULL, 1, 0, &size);
    STARTUPINFOEXW start = {{.cb = sizeof start,
                             .dwFlags = STARTF_USESTDHANDLES,
                             .hStdInput = pipes[0],
                             .hStdOutput = pipes[1],
                             .hStdError = pipes[2]},
                            malloc(size)};
    int problem = ENOMEM;
    for (size_t i = 0; i < STREAM_COUNT; i++)
        SetHandleInformation(pipes[i], HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    if (start.lpAttributeList &&
        InitializeProcThreadAttributeList(start.lpAttributeList, 1, 0, &size)) {
        if (UpdateProcThreadAttribute(start.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                      pipes, STREAM_COUNT * sizeof *pipes, NULL, NULL))
            problem = create(line, &start.StartupInfo, flags, made);
        DeleteProcThreadAttributeList(start.lpAttributeList);
    }
    free(start.lpAttributeList);
    return problem;
}

static void set_job_limits(HANDLE job, DWORD flags) {
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags = flags};
    SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
}

/* Resumes the child in a job that ends it when the returned handle is closed. */
static HANDLE resume_in_job(const PROCESS_INFORMATION *child, DWORD more_limits) {
    HANDLE job = CreateJobObjectW(NULL, NULL);
    set_job_limits(job, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | more_limits);
    AssignProcessToJobObject(job, child->hProcess);
    ResumeThread(child->hThread);
    CloseHandle(child->hThread);
    return job;
}

struct lifeline {
    HANDLE job;
    int fd;
};

/* Once the line has come, the command outlives this process, to pass on its last bytes. It ends,
 * with all that it has started, when the lifeline is closed. */
static void *watch_lifeline(void *argument) {
    struct lifeline *lifeline = argument;
    char line;
    socket_wait(lifeline->fd, SOCKET_READ, NEVER);
    if (socket_receive(lifeline->fd, &line, 1) > 0)
        set_job_limits(lifeline->job, 0);
    socket_wait(lifeline->fd, SOCKET_END, NEVER);
    TerminateJobObject(lifeline->job, EXIT_FAILURE);
    CloseHandle(lifeline->job);
    descriptor_close(lifeline->fd);
    free(lifeline);
    return NULL;
}

/* Takes over the job. */
static int attach_lifeline(HANDLE job, int *own) {
    int ends[2] = {-1, -1};
    pthread_t thread;
    struct lifeline *lifeline = malloc(sizeof *lifeline);
    int problem = lifeline ? socket_pair(ends) : ENOMEM;
    *own = ends[0];
    if (!problem) {
        *lifeline = (struct lifeline){job, ends[1]};
        if (!(problem = pthread_create(&thread, NULL, watch_lifeline, lifeline)))
            return pthread_detach(thread);
    }
    descriptor_close(ends[1]);
    CloseHandle(job);
    free(lifeline);
    return problem;
}

int process_start_command(process_id *child, const char *command, const char *const *arguments,
                          struct process_streams *streams) {
    struct buffer line = {0};
    HANDLE pipes[STREAM_COUNT] = {0};
    PROCESS_INFORMATION made = {0};
    int problem;
    *streams = (struct process_streams){-1, -1, -1, -1};
    buffer_printf(&line, "%s", command);
    command_line_add(&line, arguments);
    if (!(problem = pipe_to_child(&streams->input, &pipes[0])) &&
        !(problem = pipe_from_child(&streams->output, &pipes[1])) &&
        !(problem = pipe_from_child(&streams->messages, &pipes[2])))
        problem = create_on_pipes(&line, pipes, &made);
    for (size_t i = 0; i < STREAM_COUNT && pipes[i]; i++)
        CloseHandle(pipes[i]);
    buffer_release(&line);
    if (problem)
        return problem;
    if ((problem = attach_lifeline(resume_in_job(&made, 0), &streams->lifeline)))
        CloseHandle(made.hProcess);
    else
        *child = HandleToLong(made.hProcess);
    return problem;
}

void process_await_end(process_id child, uint64_t deadline) {
    WaitForSingleObject(LongToHandle(child), win32_timeout(deadline));
}

int process_reap(process_id *child) {
    HANDLE process = LongToHandle(*child);
    DWORD status;
    if (WaitForSingleObject(process, 0) || !GetExitCodeProcess(process, &status))
        return -1;
    CloseHandle(process);
    *child = 0;
    return (int)status;
}

void process_terminate(process_id child) {
    TerminateProcess(LongToHandle(child), EXIT_FAILURE);
}

/* The child shares the console, and gets the event too. */
static BOOL WINAPI leave_to_child(DWORD event) {
    return event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT;
}

/* The child ends if this process is killed. What it starts is left alone. */
int process_follow(char **argv, void (*tick)(void *), void *argument, int *status) {
    struct buffer line = {0};
    PROCESS_INFORMATION child = {0};
    STARTUPINFOW start = {.cb = sizeof start,
                          .dwFlags = STARTF_USESTDHANDLES,
                          .hStdInput = GetStdHandle(STD_INPUT_HANDLE),
                          .hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE),
                          .hStdError = GetStdHandle(STD_ERROR_HANDLE)};
    command_line_add(&line, (const char *const *)argv);
    int problem = create(&line, &start, CREATE_SUSPENDED, &child);
    buffer_release(&line);
    if (problem)
        return problem;
    SetConsoleCtrlHandler(leave_to_child, TRUE);
    HANDLE job = resume_in_job(&child, JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK);
    for (bool running = true; running; tick(argument))
        running = WaitForSingleObject(child.hProcess, FOLLOWING_TICK_MS) == WAIT_TIMEOUT;
    *status = process_reap(&(process_id){HandleToLong(child.hProcess)});
    CloseHandle(job);
    return 0;
}

static void do_nothing(void *unused) {}

int process_replace(char **argv) {
    int status, problem = process_follow(argv, do_nothing, NULL, &status);
    if (!problem)
        exit(status);
    return problem;
}

static atomic_uint unload_count;

static void CALLBACK note_library(ULONG reason, const void *library, void *unused) {
    unload_count += reason == LIBRARY_UNLOADED;
}

/* This call is documented, but is in no import library. */
static void watch_libraries(void) {
    typedef LONG WINAPI registration(ULONG, __typeof__(note_library), void *, void **);
    void *cookie, *call = GetProcAddress(GetModuleHandleW(L"ntdll"), "LdrRegisterDllNotification");
    ((registration *)call)(0, note_library, NULL, &cookie);
}

uint64_t process_unload_count(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_libraries);
    return unload_count;
}
