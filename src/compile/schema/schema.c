/* Compiling a schema from end to end, and naming the keyword that caused an error. */
#include "compile/schema/schema.h"

#include "compile/schema/lower/lower.h"
#include "compile/schema/read/keywords.h"

/* A GPU can run a union of shapes, but not conditions, so unions are preferred. But no GPU can
 * start a root with more shapes than this, so then nothing is lost. */
enum { MOST_ROOT_OBJECTS = 192 };

typedef struct attempt {
    tks_schema_ctx ctx;
    const tks_json_source *source;
    const tks_json *schema;
    tks_grammar_options options; /* the caller's, as the schema's own narrow them */
    bool follows_paths;          /* see tks_registry */
    tks_plan *root;
    tks_schema_terminal terminal;
} attempt;

static void plan_attempt(tks_scope *scope, void *argument) {
    attempt *job = argument;
    tks_schema_ctx *c = &job->ctx;
    c->options = &job->options;
    c->registry = tks_registry_open(scope, job->source, job->schema, c->options);
    c->registry.follows_paths = job->follows_paths;
    tks_apply_guidance(c, &job->options);
    c->read_schema = tks_read_schema;
    tks_formulas_init(c);
    tks_formula *formula = tks_formula_at(c, c->registry.root, false);
    tks_plan *root = job->root = tks_plan_all(c, formula);
    c->site = (tks_error_site){0};
    if (!root->has_value) {
        tks_schema_place cause = tks_find_empty_part(formula);
        if (cause.json && cause.json != job->schema)
            c->site = (tks_error_site){cause.json, cause.resource->source};
        tks_fail(scope, TKS_ERROR_UNSATISFIABLE,
                 c->spelling.style ? "no object that the style can write fits the schema"
                                   : "no JSON text fits the schema");
    }
    if (c->spelling.is_raw_string)
        job->terminal.raw_records = tks_lower_raw_string(c, root, &job->terminal.may_be_empty);
    else if (c->spelling.style && !c->spelling.style->open[0])
        job->terminal.may_be_empty = tks_drop_empty_object(c, root);
}

static void lower_attempt(tks_scope *scope, void *argument) {
    attempt *job = argument;
    (void)scope;
    job->terminal.record = job->root->has_value ? tks_lower(&job->ctx, job->root) : 0;
}

/* Plans the schema with only some of the work that is left. */
static tks_status plan_within(tks_scope *scope, attempt *job, uint64_t work) {
    uint64_t kept = scope->work_left - work;
    scope->work_left = work;
    tks_scope_set_interrupt(scope, scope->interrupt);
    tks_status status = tks_try(scope, plan_attempt, job);
    if (status != TKS_ERROR_INTERRUPTED)
        scope->work_left += kept;
    tks_scope_set_interrupt(scope, scope->interrupt);
    return status;
}

static bool is_refusal(tks_status status) {
    return status == TKS_ERROR_UNSUPPORTED || status == TKS_ERROR_LIMIT;
}

/* A diagram sorts a key's values into classes, which fails if the tests overlap in too many ways,
 * or one cannot be negated. Then the conditions that test that key are multiplied out after all:
 * cases that exclude one another stay few. If that does not help, the first fault stands. */
static tks_status plan_with_conditions(tks_scope *scope, attempt *job, uint32_t share) {
    uint64_t kept = scope->work_left - scope->work_left / share;
    tks_map *untested = TKS_NEW(scope, tks_map, 1);
    job->ctx.untested_keys = untested;
    const attempt fresh = *job;
    tks_status status = plan_within(scope, job, scope->work_left - kept);
    if (!is_refusal(status))
        return status;
    const attempt first = *job;
    const tks_error fault = *scope->error;
    while (is_refusal(status)) {
        tks_bytes key = job->ctx.tested_key;
        bool is_new = key.data && scope->work_left > kept &&
                      !tks_map_add(scope, untested, key.data, key.length)->number++;
        if (!is_new || scope->work_left <= kept) {
            *job = first;
            *scope->error = fault;
            return fault.status;
        }
        *job = fresh;
        status = plan_within(scope, job, scope->work_left - kept);
    }
    return status;
}

/* Compiles with the first of two equal attempts, which multiplies conditions out into shapes. If
 * that makes too many, the second keeps them as conditions, and is chosen unless only the first
 * works. */
static tks_status run_attempts(tks_scope *scope, attempt pair[2], attempt **chosen) {
    const tks_schema_ctx *first = &pair[0].ctx;
    tks_status status = tks_try(scope, plan_attempt, *chosen = &pair[0]);
    bool too_far = status ? status == TKS_ERROR_LIMIT && first->has_too_many && scope->work_left
                          : pair[0].root->objects.count > MOST_ROOT_OBJECTS;
    if (too_far && first->has_products) {
        tks_status second = plan_with_conditions(scope, &pair[1], status ? 1 : 4);
        if (status || !second || second == TKS_ERROR_MEMORY || second == TKS_ERROR_INTERRUPTED) {
            *chosen = &pair[1];
            status = second;
        }
    }
    return status ? status : tks_try(scope, lower_attempt, *chosen);
}

/* Completes the message in scope->error with the keyword and its place. */
static void locate_error(tks_scope *scope, const attempt *job) {
    tks_error_site site = job->ctx.site;
    if (site.keyword && site.keyword->key)
        tks_error_wrap(scope->error, "%.*s", TKS_SHOW(tks_json_key(site.keyword)));
    if (site.keyword && site.source != job->source)
        tks_error_wrap(scope->error, "in a supplied document");
    tks_json_locate(site.keyword ? site.source : job->source,
                    site.keyword ? site.keyword : job->schema);
}

/* It rises whenever the builder takes more of the arena. */
static uint64_t arena_use_of(const tks_builder *builder) {
    const tks_map *indexes = &builder->automaton_indexes;
    return (uint64_t)builder->words.capacity + builder->values.capacity +
           builder->automata.capacity + builder->marker_tokens.capacity + builder->drops.count +
           indexes->capacity + indexes->count + builder->recipes.capacity + builder->recipes.count;
}

/* With `lenient`, each keyword that cannot be enforced is struck out in turn, and the schema is
 * compiled again without it. */
tks_schema_terminal tks_schema_add_spelled(tks_builder *builder, const tks_json_source *source,
                                           const tks_json *schema,
                                           const tks_grammar_options *options,
                                           tks_spelling spelling) {
    tks_scope *scope = builder->scope;
    tks_map dropped = {0};
    tks_arena_mark mark = tks_mark_arena(scope);
    uint64_t held = arena_use_of(builder);
    const struct tks_deferred *deferred = scope->deferred;
    bool follows_paths = false;
    for (uint32_t values = builder->values.count;; builder->values.count = values) {
        attempt pair[2];
        attempt *job;
        pair[0] = pair[1] = (attempt){
            .ctx = {.scope = scope, .builder = builder, .dropped = &dropped, .spelling = spelling},
            .source = source,
            .schema = schema,
            .options = *options,
            .follows_paths = follows_paths};
        tks_status status = run_attempts(scope, pair, &job);
        /* Among many tools, most schemas leave nothing behind but words in the program. */
        if (!status && !dropped.count && !spelling.is_raw_string && held == arena_use_of(builder) &&
            deferred == scope->deferred)
            tks_rewind(scope, mark, NULL, 0);
        if (!status && builder->origins)
            TKS_PUSH(scope, builder->origins->list,
                     (tks_schema_origin){job->terminal.record, !spelling.style, *source, schema,
                                         *options});
        if (!status)
            return job->terminal;
        if (status == TKS_ERROR_UNSUPPORTED && job->ctx.registry.needs_paths) {
            follows_paths = true;
            continue;
        }
        if (status != TKS_ERROR_MEMORY)
            locate_error(scope, job);
        const tks_json *keyword = job->ctx.site.keyword;
        if (!job->options.lenient || !keyword || !scope->work_left || !is_refusal(status) ||
            tks_map_add(scope, &dropped, &keyword, sizeof(void *))->number++)
            tks_throw(scope);
        tks_spend(scope, scope->error->offset / 4); /* for finding its line */
        TKS_PUSH(scope, builder->drops, tks_format(scope, "%s", scope->error->message));
    }
}

uint32_t tks_schema_add(tks_builder *builder, const tks_json_source *source, const tks_json *schema,
                        const tks_grammar_options *options) {
    return tks_schema_add_spelled(builder, source, schema, options, (tks_spelling){0}).record;
}

tks_key_order tks_key_order_read(const tks_json_source *source, const tks_json *name) {
    if (!tks_json_is_among(name, "schema any required"))
        TKS_MALFORMED(source, name, "key_order must be \"schema\", \"required\" or \"any\",");
    return (tks_key_order)tks_index_among(tks_json_text(name), "schema any required");
}
