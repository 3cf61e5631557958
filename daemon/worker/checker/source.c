/* Finds source lines. Oclgrind quotes them too, but ignores #line, and so quotes the wrong ones. */
#include "source.h"

#include "common/base/allocate.h"
#include "common/base/buffer.h"
#include "protocol/wire/bounds.h"

#include <ctype.h>
#include <glob.h>

#define UNNAMED_FILE "input.cl"
#define MAX_SWAP_LOOP_LINES 16
#define LOOP_MARGIN_LINES 4

/* Whether the quoted name of a #line directive is `file`. The compiler drops a leading "./". */
static bool names(const char *quoted, const char *file) {
    while (!strncmp(quoted, "./", 2) && strncmp(file, "./", 2) != 0)
        quoted += 2;
    for (; *file && *quoted; file++, quoted++) {
        quoted += *quoted == '\\';
        if (*quoted != *file)
            return false;
    }
    return *quoted == '"';
}

/* `inside`: the text's first lines, before any #line, are the site's file. NULL if it is not here.
 */
static char *find_line(const char *text, bool inside, const struct site *site) {
    for (uint64_t number = 1; *text; number++) {
        size_t size = strcspn(text, "\n");
        if (!strncmp(text, "#line ", 6)) {
            char *end;
            number = strtoull(text + 6, &end, 10) - 1;
            if (!strncmp(end, " \"", 2))
                inside = names(end + 2, site->file);
        } else if (inside && number == site->line) {
            return allocate_copy(text, strcspn(text, "\r\n"));
        }
        text += size + (text[size] == '\n');
    }
    return NULL;
}

/* headers_write has put the client's headers in the folder that the first option names. */
static char *find_in_headers(cl_program program, const struct site *site) {
    cl_device_id device;
    size_t size = 0;
    clGetProgramInfo(program, CL_PROGRAM_DEVICES, sizeof device, &device, NULL);
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_OPTIONS, 0, NULL, &size);
    char *options = allocate(size + 1), *line = NULL, pattern[PATH_MAX];
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_OPTIONS, size, options, NULL);
    const char *folder = strstr(options, "-I include/");
    glob_t found = {0};
    if (folder) {
        snprintf(pattern, sizeof pattern, "%.*s/*", (int)strcspn(folder + 3, " "), folder + 3);
        glob(pattern, 0, NULL, &found);
    }
    for (size_t i = 0; i < found.gl_pathc && !line; i++) {
        struct buffer text = {0};
        if (!buffer_read_file(&text, found.gl_pathv[i], MAX_FRAME_BYTES))
            line = find_line(buffer_text(&text), !strcmp(found.gl_pathv[i], site->file), site);
        buffer_release(&text);
    }
    globfree(&found);
    free(options);
    return line;
}

char *checker_source_line(cl_kernel kernel, const struct site *site) {
    cl_program program;
    size_t size = 0;
    clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof program, &program, NULL);
    clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, NULL, &size);
    char *source = allocate(size + 1);
    clGetProgramInfo(program, CL_PROGRAM_SOURCE, size, source, NULL);
    char *line = find_line(source, !strcmp(site->file, UNNAMED_FILE), site);
    free(source);
    if (!line)
        line = find_in_headers(program, site);
    return line ? line : allocate(1);
}

bool checker_source_retries(cl_kernel kernel, const struct site *load, const struct site *swap) {
    if (load->line > swap->line || swap->line - load->line > MAX_SWAP_LOOP_LINES)
        return false;
    struct site site = *swap;
    bool retries = false;
    site.line = load->line - LESSER(load->line, LOOP_MARGIN_LINES);
    for (; !retries && site.line <= swap->line + LOOP_MARGIN_LINES; site.line++) {
        char *line = checker_source_line(kernel, &site);
        bool is_in_macro = site.line == swap->line && !strstr(line, "cmpxchg");
        retries = is_in_macro || strstr(line, "while") || strstr(line, "(;");
        free(line);
    }
    return retries;
}

static bool is_name_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '_';
}

/* From an operator or a member, back to the start of what it applies to: the t of t[i].x = 0. */
static size_t start_of_operand(const char *line, size_t at) {
    for (int depth = 0; at; at--) {
        char byte = line[at - 1];
        depth += (byte == ']') - (byte == '[');
        if (depth < 0)
            break;
        if (at > 1 && byte == '>' && line[at - 2] == '-')
            at--;
        else if (!depth && byte != '[' && byte != '.' && !is_name_byte(byte))
            break;
    }
    return at;
}

/* A load's column is that of its name or member, and a store's that of its operator. */
char *checker_source_name(const char *line, size_t column) {
    if (!column || column > strlen(line))
        return allocate(1);
    size_t at = column - 1;
    if (line[at] == '*' && is_name_byte(line[at + 1]))
        at++;
    while (at && !is_name_byte(line[column - 1]) && isspace((unsigned char)line[at - 1]))
        at--;
    at = start_of_operand(line, at);
    size_t size = 0;
    while (is_name_byte(line[at + size]))
        size++;
    /* Any other name is that of a function or a macro. */
    const char *after = line + at + size + strspn(line + at + size, " \t");
    return allocate_copy(line + at, *after == '(' ? 0 : size);
}
