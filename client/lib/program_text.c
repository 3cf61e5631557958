/* Keeps a program's source, and preprocesses it on demand. */
#include "program_text.h"

#include "client/source/preprocess.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct expansion {
    struct buffer text;
    bool tried, complete;
};

struct program_text {
    atomic_uint references;
    pthread_mutex_t lock; /* for the expansions */
    struct expansion with_all_branches, with_guesses;
    struct program_source source;
    struct source_header headers[]; /* followed by all the texts */
};

static const char *keep(char **room, const void *bytes, size_t size) {
    char *kept = *room;
    if (size)
        memcpy(kept, bytes, size);
    *room += size + 1;
    return kept;
}

struct program_text *program_text_create(struct bytes source, const char *options,
                                         field_list_header headers) {
    size_t size = source.size + strlen(options) + 2;
    for (size_t i = 0; i < headers.count; i++)
        size += strlen(headers.items[i].name) + headers.items[i].text.size + 2;
    struct program_text *text =
        calloc(1, sizeof *text + headers.count * sizeof *text->headers + size);
    if (!text) {
        (void)fail_no_memory();
        return NULL;
    }
    char *room = (char *)(text->headers + headers.count);
    for (size_t i = 0; i < headers.count; i++) {
        const struct msg_header *header = &headers.items[i];
        text->headers[i].name = keep(&room, header->name, strlen(header->name));
        text->headers[i].text = keep(&room, header->text.data, header->text.size);
        text->headers[i].size = header->text.size;
    }
    text->source = (struct program_source){.headers = text->headers, .header_count = headers.count};
    text->source.text = keep(&room, source.data, source.size);
    text->source.options = keep(&room, options, strlen(options));
    text->references = 1;
    pthread_mutex_init(&text->lock, NULL);
    return text;
}

struct program_text *program_text_hold(struct program_text *text) {
    text->references++;
    return text;
}

void program_text_drop(struct program_text *text) {
    if (!text || --text->references)
        return;
    buffer_release(&text->with_all_branches.text);
    buffer_release(&text->with_guesses.text);
    free(text);
}

const char *program_text_expanded(struct program_text *text, const char *extensions) {
    struct expansion *expansion = extensions ? &text->with_guesses : &text->with_all_branches;
    pthread_mutex_lock(&text->lock);
    if (!expansion->tried)
        expansion->complete =
            *text->source.text && preprocess(&text->source, extensions, &expansion->text);
    expansion->tried = true;
    pthread_mutex_unlock(&text->lock);
    return expansion->complete ? expansion->text.data : NULL;
}
