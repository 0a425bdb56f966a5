/* Telling a model's format from its chat template, or else from its model_type. */
#include "base/json_reader.h"
#include "compile/tools/format.h"
#include "vocab/files/readers.h"
#include <toksieve/tools.h>

typedef struct guess {
    const char *path; /* NULL if the template is given */
    tks_bytes template;
    const char **name;
} guess;

static const char *format_of_template(tks_bytes template) {
    for (const tks_tool_format *format = tks_formats; format->name; format++) {
        const char *const *hint = format->hints;
        while (*hint && tks_bytes_contain(template, tks_bytes_of(*hint)))
            hint++;
        if (!*hint && format->hints[0])
            return format->name;
    }
    return NULL;
}

static const char *format_of_model_type(const tks_json *config) {
    tks_bytes type = tks_json_text_of(config, "model_type");
    for (const tks_tool_format *format = tks_formats; format->name; format++)
        for (const char *const *known = format->model_types; *known; known++)
            if (tks_bytes_is(type, *known))
                return format->name;
    return NULL;
}

/* A config has one template, or a list of named ones, of which some may know no tools. */
static const char *format_of_config(const tks_json *config) {
    const tks_json *given = tks_json_given(config, "chat_template");
    if (!given)
        return format_of_model_type(config);
    if (given->kind == TKS_JSON_STRING)
        return format_of_template(tks_json_text(given));
    const char *name = NULL;
    for (uint32_t i = 0; !name && given->kind == TKS_JSON_ARRAY && i < given->count; i++)
        name = format_of_template(tks_json_text_of(&given->items[i], "template"));
    return name;
}

static const char *format_of_file(tks_scope *scope, const char *path) {
    tks_file *file = tks_file_open(scope, path);
    tks_file_read_to(scope, file, 4);
    if (tks_bytes_start_with(file->bytes, TKS_LITERAL("GGUF")))
        return format_of_template(tks_read_gguf_chat_template(scope, file));
    tks_read_whole(scope, file);
    size_t length = strlen(path);
    if (length > 5 && !strcmp(path + length - 5, ".json"))
        return format_of_config(tks_json_parse(scope, file->bytes));
    return format_of_template(file->bytes);
}

static const char *format_of_folder(tks_scope *scope, const char *folder) {
    static const char files[][48] = {"additional_chat_templates/tool_use.jinja",
                                     "chat_template.jinja", "chat_template.json",
                                     "tokenizer_config.json", "config.json"};
    const char *name = NULL;
    for (size_t i = 0; !name && i < TKS_COUNT_OF(files); i++) {
        const char *path = tks_format(scope, "%s/%s", folder, files[i]).data;
        if (tks_path_exists(path))
            name = format_of_file(scope, path);
    }
    return name;
}

static void run_guess(tks_scope *scope, void *argument) {
    const guess *job = argument;
    *job->name = !job->path                      ? format_of_template(job->template)
                 : tks_path_is_folder(job->path) ? format_of_folder(scope, job->path)
                                                 : format_of_file(scope, job->path);
    if (!*job->name)
        tks_fail(scope, TKS_ERROR_UNSUPPORTED,
                 "no chat template shows a known format of tool calls; choose one of %s",
                 tks_format_names(scope));
}

tks_status tks_tool_format_from_template(const char *text, size_t length, const char **name,
                                         tks_error *error) {
    if (!name || (length && !text))
        return tks_report(error, TKS_ERROR_ARGUMENT, "text and name must not be NULL");
    return tks_scope_run(TKS_DEFAULT_MAX_WORK, run_guess, &(guess){NULL, {text, length}, name},
                         error);
}

tks_status tks_tool_format_from_file(const char *path, const char **name, tks_error *error) {
    if (!path || !name)
        return tks_report(error, TKS_ERROR_ARGUMENT, "path and name must not be NULL");
    *name = NULL;
    tks_status status =
        tks_scope_run(TKS_DEFAULT_MAX_WORK, run_guess, &(guess){path, {0}, name}, error);
    if (status)
        tks_error_wrap(error, "%.200s", path);
    return status;
}
