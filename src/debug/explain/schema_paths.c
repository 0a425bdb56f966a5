/* Where a JSON text has got to, and which schemas describe the value there.
 *
 * The compiler merges schemas and forgets where they stood, so this follows the source. It tells a
 * union's branches apart by type, keys and constants, and may keep one that something else rules
 * out. */
#include "base/json_reader.h"
#include "compile/schema/document.h"
#include "debug/explain/explainer.h"
#include "regex/regex.h"

enum { MOST_SCHEMAS = 8, MOST_REFERENCES = 32 };

/* ---- The text ---- */

typedef struct member {
    tks_bytes key;
    const tks_json *string; /* its value, if that is a finished string */
} member;

/* An open object or array. */
typedef struct container {
    bool is_object;
    bool in_value; /* a value is due, or is being written */
    uint32_t index;
    TKS_VEC(member) members;
} container;

typedef TKS_VEC(container) container_stack;

/* The offset of the quote that closes the string at `at`, or the text's length. */
static size_t string_end(tks_bytes text, size_t at) {
    for (at++; at < text.length && text.data[at] != '"';)
        at += text.data[at] == '\\' ? 2 : 1;
    return at < text.length ? at : text.length;
}

static void note_string(tks_scope *scope, container *top, tks_bytes text) {
    const tks_json *string = top->is_object ? tks_json_parse(scope, text) : NULL;
    if (string && !top->in_value)
        TKS_PUSH(scope, top->members, (member){tks_json_text(string), NULL});
    else if (string)
        top->members.items[top->members.count - 1].string = string;
    top->in_value = false;
}

static container_stack open_containers(tks_scope *scope, tks_bytes text) {
    container_stack stack = {0};
    for (size_t at = 0; at < text.length; at++) {
        container *top = stack.count ? &stack.items[stack.count - 1] : NULL;
        char byte = text.data[at];
        if (byte == '"') {
            size_t start = at;
            at = string_end(text, at);
            if (top && at < text.length)
                note_string(scope, top, (tks_bytes){text.data + start, at + 1 - start});
        } else if (byte == '{' || byte == '[') {
            TKS_PUSH(scope, stack, (container){.is_object = byte == '{', .in_value = byte == '['});
        } else if (top && (byte == '}' || byte == ']')) {
            if (--stack.count)
                top[-1].in_value = false;
        } else if (top && (byte == ',' || byte == ':')) {
            top->index += byte == ',';
            top->in_value = top->is_object ? byte == ':' && top->members.count : true;
        }
    }
    return stack;
}

static void add_step(tks_scope *scope, tks_text *pointer, const container *open) {
    tks_bytes step = open->is_object ? open->members.items[open->members.count - 1].key
                                     : tks_format(scope, "%u", open->index);
    TKS_PUSH(scope, *pointer, '/');
    for (size_t i = 0; i < step.length; i++) {
        char byte = step.data[i];
        if (byte == '~' || byte == '/')
            tks_text_append(scope, pointer, byte == '~' ? "~0" : "~1", 2);
        else
            TKS_PUSH(scope, *pointer, byte);
    }
}

/* ---- The schemas ---- */

typedef TKS_VEC(tks_schema_place) place_list;

typedef struct follower {
    tks_scope *scope;
    tks_registry registry;
    bool closed;
    const container *open; /* that the schemas describe */
} follower;

/* Whether a keyword, which is absent, one value or a list, allows the string. */
static bool allows(const tks_json *keyword, tks_bytes text) {
    tks_json list = keyword ? tks_json_as_list(keyword) : (tks_json){0};
    for (uint32_t i = 0; i < list.count; i++)
        if (list.items[i].kind == TKS_JSON_STRING &&
            tks_bytes_equal(tks_json_text(&list.items[i]), text))
            return true;
    return !keyword;
}

static bool may_describe(const follower *self, const tks_json *schema) {
    const container *open = self->open;
    if (schema->kind == TKS_JSON_FALSE ||
        !allows(tks_json_get(schema, "type"), tks_bytes_of(open->is_object ? "object" : "array")))
        return false;
    const tks_json *properties = tks_json_get(schema, "properties");
    const tks_json *others = tks_json_get(schema, "additionalProperties");
    bool closed = others ? others->kind == TKS_JSON_FALSE
                         : self->closed && properties && tks_json_get(schema, "type");
    closed &= !tks_json_get(schema, "patternProperties");
    for (uint32_t i = 0; i < open->members.count; i++) {
        const member *each = &open->members.items[i];
        const tks_json *own = tks_json_find(properties, each->key);
        tks_spend(self->scope, properties ? properties->count : 1);
        if (own ? own->kind == TKS_JSON_FALSE : closed)
            return false;
        if (each->string && (!allows(tks_json_get(own, "const"), tks_json_text(each->string)) ||
                             !allows(tks_json_get(own, "enum"), tks_json_text(each->string))))
            return false;
    }
    return true;
}

static tks_schema_place inner(follower *self, tks_schema_place around, const tks_json *schema) {
    return tks_registry_enter(&self->registry, around.resource, schema);
}

/* Adds the schema, and all that it applies to the same value. If `is_branch`, it may be ruled out,
 * and then adds nothing. */
static bool expand(follower *self, tks_schema_place place, bool is_branch, uint32_t depth,
                   place_list *out) {
    static const char *const lists[] = {"allOf", "anyOf", "oneOf"};
    uint32_t before = out->count;
    tks_spend(self->scope, 16);
    bool fits = depth < MOST_REFERENCES && (!is_branch || may_describe(self, place.json));
    tks_bytes reference = tks_json_text_of(place.json, "$ref");
    /* Up to draft 7, a $ref hides its siblings, which the compiler then never checked. */
    bool is_read = !reference.data || !(place.resource->draft & TKS_DRAFTS_TO_7);
    if (fits && is_read)
        TKS_PUSH(self->scope, *out, place);
    if (fits && reference.data)
        fits = expand(self, tks_registry_resolve(&self->registry, place.resource, reference, false),
                      is_branch, depth + 1, out);
    for (size_t kind = 0; fits && is_read && kind < TKS_COUNT_OF(lists); kind++) {
        const tks_json *list = tks_json_get_if(place.json, lists[kind], TKS_JSON_ARRAY);
        uint32_t fitting = 0;
        if (!list)
            continue;
        for (uint32_t i = 0; i < list->count; i++)
            fitting += expand(self, inner(self, place, &list->items[i]), kind > 0, depth + 1, out);
        fits = fitting || !is_branch;
    }
    const tks_json *condition = tks_json_get(place.json, "if");
    if (fits && is_read && condition && !(place.resource->draft & (TKS_DRAFT_4 | TKS_DRAFT_6))) {
        /* `else` counts only once the text so far has ruled out the condition. */
        bool may_hold =
            expand(self, inner(self, place, condition), true, depth + 1, &(place_list){0});
        const tks_json *branch = tks_json_get(place.json, may_hold ? "then" : "else");
        if (branch)
            expand(self, inner(self, place, branch), false, depth + 1, out);
    }
    out->count = fits ? out->count : before;
    return fits;
}

static void add_place(follower *self, tks_schema_place around, const tks_json *schema,
                      place_list *out) {
    for (uint32_t i = 0; i < out->count; i++)
        if (out->items[i].json == schema)
            return;
    if (schema && schema->kind == TKS_JSON_OBJECT && out->count < MOST_SCHEMAS)
        TKS_PUSH(self->scope, *out, inner(self, around, schema));
}

static void add_member_schemas(follower *self, tks_schema_place place, tks_bytes key,
                               place_list *out) {
    const tks_json *own = tks_json_find(tks_json_get(place.json, "properties"), key);
    const tks_json *patterns = tks_json_get_if(place.json, "patternProperties", TKS_JSON_OBJECT);
    add_place(self, place, own, out);
    for (uint32_t i = 0; patterns && i < patterns->count; i++) {
        tks_bytes pattern = tks_json_key(&patterns->items[i]);
        if (tks_language_contains(tks_regex_compile(self->scope, pattern, TKS_REGEX_SEARCH), key))
            add_place(self, place, own = &patterns->items[i], out);
    }
    if (!own)
        add_place(self, place, tks_json_get(place.json, "additionalProperties"), out);
}

static const tks_json *item_schema(const tks_json *schema, uint32_t index) {
    const tks_json *items = tks_json_get(schema, "items");
    bool older_tuple = items && items->kind == TKS_JSON_ARRAY;
    const tks_json *tuple = older_tuple ? items : tks_json_get(schema, "prefixItems");
    if (tuple && tuple->kind == TKS_JSON_ARRAY && index < tuple->count)
        return &tuple->items[index];
    return older_tuple ? tks_json_get(schema, "additionalItems") : items;
}

/* The schemas for the container's current value, or between values those that list its contents. */
static place_list step_into(follower *self, place_list places) {
    const container *open = self->open;
    place_list all = {0};
    place_list next = {0};
    for (uint32_t i = 0; i < places.count; i++)
        expand(self, places.items[i], places.count > 1, 0, &all);
    for (uint32_t i = 0; i < all.count; i++) {
        tks_schema_place place = all.items[i];
        if (!open->in_value) {
            if (tks_json_get(place.json, "type") || tks_json_get(place.json, "properties"))
                add_place(self, place, place.json, &next);
        } else if (open->is_object) {
            add_member_schemas(self, place, open->members.items[open->members.count - 1].key,
                               &next);
        } else {
            add_place(self, place, item_schema(place.json, open->index), &next);
        }
    }
    return next;
}

static void list_schema(tks_explainer *explainer, const tks_json_source *source,
                        tks_schema_place place) {
    tks_scope *scope = explainer->scope;
    const tks_resource *document = place.resource;
    while (document->parent)
        document = document->parent;
    tks_bytes uri = document->source->root == source->root ? TKS_LITERAL("") : document->uri;
    char pointer[sizeof scope->error->pointer];
    tks_json_pointer(document->source->root, place.json, pointer, sizeof pointer);
    tks_add_distinct(
        scope, &explainer->schemas,
        tks_format(scope, "%.*s%s%s", (int)uri.length, uri.data, uri.length ? "#" : "", pointer));
}

void tks_find_schemas(tks_explainer *explainer, const tks_json_source *source,
                      const tks_json *schema, const tks_grammar_options *options, tks_bytes text) {
    tks_scope *scope = explainer->scope;
    follower self = {scope, tks_registry_open(scope, source, schema, options), options->closed,
                     NULL};
    container_stack stack = open_containers(scope, text);
    place_list places = {0};
    tks_text pointer = {0};
    bool is_described = true; /* past an undescribed value, the last schema met stands */
    TKS_PUSH(scope, places, self.registry.root);
    for (uint32_t i = 0; i < stack.count; i++) {
        self.open = &stack.items[i];
        if (self.open->in_value)
            add_step(scope, &pointer, self.open);
        place_list next = is_described ? step_into(&self, places) : (place_list){0};
        is_described = next.count;
        places = is_described ? next : places;
    }
    for (uint32_t i = 0; i < places.count; i++)
        list_schema(explainer, source, places.items[i]);
    explainer->pointer = tks_copy_text(scope, tks_text_bytes(pointer));
}
