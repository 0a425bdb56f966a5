/* Ordinary llama.cpp use: nothing here is particular to toksieve. */
#include "program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CONTEXT_TOKENS = 2048, MAX_PROMPT_BYTES = 32768 };

void die(const char *message, const char *subject) {
    fprintf(stderr, "%s%s\n", message, subject);
    exit(1);
}

char *read_text(const char *path) {
    FILE *file = fopen(path, "rb");
    char *text = NULL;
    size_t capacity = 0;
    if (!file || getdelim(&text, &capacity, '\0', file) < 0)
        die("cannot read anything from ", path);
    if (!feof(file))
        die("this file has a NUL byte, so it is not UTF-8 text: ", path);
    fclose(file);
    return text;
}

static void log_errors(enum ggml_log_level level, const char *text, void *unused) {
    (void)unused;
    if (level == GGML_LOG_LEVEL_ERROR)
        fputs(text, stderr);
}

int count_in_environment(const char *name, int otherwise) {
    const char *text = getenv(name);
    long count = text ? strtol(text, NULL, 10) : otherwise;
    if (count < 1 || count > INT32_MAX)
        die("this variable must be a positive number: ", name);
    return (int)count;
}

struct llama_context *open_model(const char *path) {
    llama_log_set(log_errors, NULL);
    ggml_backend_load_all();
    struct llama_model *model = llama_model_load_from_file(path, llama_model_default_params());
    if (!model)
        die("cannot load the model ", path);
    struct llama_context_params params = llama_context_default_params();
    params.n_ctx = params.n_batch = CONTEXT_TOKENS;
    params.n_threads = count_in_environment("THREADS", params.n_threads);
    params.n_threads_batch = params.n_threads;
    struct llama_context *context = llama_init_from_model(model, params);
    if (!context)
        die("cannot make a context for ", path);
    return context;
}

void close_model(struct llama_context *context) {
    struct llama_model *model = (struct llama_model *)llama_get_model(context);
    llama_free(context);
    llama_model_free(model);
}

const struct llama_vocab *vocab_of(const struct llama_context *context) {
    return llama_model_get_vocab(llama_get_model(context));
}

static void feed(struct llama_context *context, llama_token *tokens, int32_t count) {
    if (count < 1 || llama_decode(context, llama_batch_get_one(tokens, count)))
        die("the model failed to run: the prompt may be empty, or too long", "");
}

void feed_prompt(struct llama_context *context, const char *prompt) {
    char text[MAX_PROMPT_BYTES];
    const char *chat = llama_model_chat_template(llama_get_model(context), NULL);
    const llama_chat_message message = {"user", prompt};
    int32_t length = chat ? llama_chat_apply_template(chat, &message, 1, true, text, sizeof text)
                          : snprintf(text, sizeof text, "%s", prompt);
    if (length < 0)
        die("llama.cpp does not know this model's chat template", "");
    if (length >= MAX_PROMPT_BYTES)
        die("the prompt is too long", "");
    llama_token tokens[CONTEXT_TOKENS];
    llama_memory_clear(llama_get_memory(context), true);
    feed(context, tokens,
         llama_tokenize(vocab_of(context), text, length, tokens, CONTEXT_TOKENS, true, true));
}

void feed_token(struct llama_context *context, llama_token token) {
    feed(context, &token, 1);
}
