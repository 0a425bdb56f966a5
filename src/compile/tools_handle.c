/* The public calls on a request with tools, and the matchers that check a call's arguments. */
#include "base/json_writer.h"
#include "compile/compile.h"

typedef struct creation {
    tks_bytes text;
    tks_tools **tools;
} creation;

/* Reading is linear in the request, so its size is the only limit. */
#define UNLIMITED_WORK (UINT64_MAX / 2)

static void create(tks_scope *scope, void *argument) {
    creation *job = argument;
    tks_bytes text = {tks_clone(scope, job->text.data, job->text.length, 1), job->text.length};
    tks_tools *tools = TKS_NEW(scope, tks_tools, 1);
    tools->request = tks_request_read(scope, text);
    atomic_init(&tools->references, 1);
    atomic_init(&tools->compiler, NULL);
    tools->arena = tks_scope_detach(scope);
    *job->tools = tools;
}

tks_status tks_tools_new(const char *request, size_t length, tks_tools **tools, tks_error *error) {
    if (!tools || (length && !request))
        return tks_report(error, TKS_ERROR_ARGUMENT, "request and tools must not be NULL");
    *tools = NULL;
    if (length > INT32_MAX)
        return tks_report(error, TKS_ERROR_LIMIT, "the request is past the limit of 2 GiB");
    return tks_scope_run(UNLIMITED_WORK, create, &(creation){{request, length}, tools}, error);
}

tks_tools *tks_tools_retain(const tks_tools *tools) {
    tks_tools *shared = (tks_tools *)tools;
    atomic_fetch_add(&shared->references, 1);
    return shared;
}

void tks_tools_free(tks_tools *tools) {
    if (!tools || atomic_fetch_sub(&tools->references, 1) > 1)
        return;
    tks_compiler_free(atomic_load(&tools->compiler));
    tks_arena_free(tools->arena);
}

tks_status tks_tools_grammar(const tks_tools *tools, const tks_vocab *vocab,
                             const tks_grammar_options *options, tks_grammar **grammar,
                             tks_error *error) {
    if (!tools)
        return tks_report(error, TKS_ERROR_ARGUMENT, "tools must not be NULL");
    tks_bytes text = tools->request->source.text;
    return tks_grammar_compile(vocab, TKS_GRAMMAR_TOOLS, text.data, text.length, options, grammar,
                               error);
}

typedef struct tag_job {
    const tks_tool_request *request;
    char *text;
    size_t capacity, *length;
} tag_job;

static void write_tag(tks_scope *scope, void *argument) {
    tag_job *job = argument;
    tks_json_maker make = {scope, 0};
    tks_json root = TKS_OBJECT(&make, tks_member("type", tks_make_string(&make, "structural_tag")),
                               tks_member("format", *tks_request_tag(scope, job->request)));
    tks_bytes text = tks_json_write(scope, &root);
    *job->length = text.length;
    if (job->capacity)
        memcpy(job->text, text.data, text.length < job->capacity ? text.length : job->capacity);
}

// NOLINTNEXTLINE(readability-non-const-parameter): write_tag writes to `text`.
tks_status tks_tools_tag(const tks_tools *tools, char *text, size_t capacity, size_t *length,
                         tks_error *error) {
    if (!tools || !length || (capacity && !text))
        return tks_report(error, TKS_ERROR_ARGUMENT, "tools, text and length must not be NULL");
    *length = 0;
    return tks_scope_run(UNLIMITED_WORK, write_tag,
                         &(tag_job){tools->request, text, capacity, length}, error);
}

/* ---- Validators ---- */

static tks_compiler *new_byte_compiler(void) {
    const int32_t eos = 256;
    char bytes[256];
    tks_bytes pieces[257] = {[256] = {"", 0}};
    for (size_t byte = 0; byte < 256; byte++) {
        bytes[byte] = (char)byte;
        pieces[byte] = (tks_bytes){&bytes[byte], 1};
    }
    tks_vocab_options options;
    tks_vocab_options_init(&options, sizeof options);
    options.eos_ids = &eos;
    options.eos_count = 1;
    tks_vocab *vocab = NULL;
    tks_compiler *compiler = NULL;
    if (!tks_vocab_new(pieces, 257, &options, &vocab, NULL))
        (void)tks_compiler_new(vocab, NULL, &compiler, NULL);
    tks_vocab_free(vocab);
    return compiler;
}

static tks_compiler *compiler_of(const tks_tools *tools) {
    tks_tools *shared = (tks_tools *)tools;
    tks_compiler *known = atomic_load(&shared->compiler);
    if (known)
        return known;
    tks_compiler *made = new_byte_compiler();
    if (!made || atomic_compare_exchange_strong(&shared->compiler, &known, made))
        return made;
    tks_compiler_free(made);
    return known;
}

typedef struct validator_job {
    const tks_tools *tools;
    const tks_tool *tool;
    tks_grammar *grammar;
} validator_job;

static void compile_validator(tks_scope *scope, void *argument) {
    validator_job *job = argument;
    const tks_tool *tool = job->tool;
    tks_compiler *compiler = tks_or_fail(scope, compiler_of(job->tools));
    tks_grammar_options options;
    tks_grammar_options_init(&options, sizeof options);
    options.key_order = TKS_KEY_ORDER_ANY;
    options.lenient = true;
    options.documents = job->tools->request->documents;
    options.document_count = job->tools->request->document_count;
    tks_bytes source =
        tool->grammar ? tks_json_text(tool->grammar) : tks_json_write(scope, tool->schema);
    tks_check(scope, tks_compiler_compile(
                         compiler, tool->grammar ? tool->grammar_kind : TKS_GRAMMAR_JSON_SCHEMA,
                         source.data, source.length, &options, &job->grammar, scope->error));
}

bool tks_tools_validator(const tks_tools *tools, const tks_tool *tool, tks_matcher **matcher) {
    validator_job job = {tools, tool, NULL};
    *matcher = NULL;
    tks_status status = tks_scope_run(UNLIMITED_WORK, compile_validator, &job, NULL);
    if (!status)
        status = tks_matcher_new(job.grammar, NULL, matcher, NULL);
    tks_grammar_free(job.grammar);
    return status != TKS_ERROR_MEMORY;
}
