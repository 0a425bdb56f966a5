#include "compile/schema/document.h"

#include "base/json_reader.h"
#include "base/text.h"

/* Below this, looking through an object's members beats hashing them. */
enum { FEW_MEMBERS = 24 };

static tks_draft draft_of(const tks_json *schema, tks_draft inherited) {
    static const struct {
        char name[16];
        tks_draft draft;
    } drafts[] = {{"/draft-04", TKS_DRAFT_4},        {"/draft-07", TKS_DRAFT_7},
                  {"/draft-06", TKS_DRAFT_6},        {"/draft-05", TKS_DRAFT_4},
                  {"draft/2020-12", TKS_DRAFT_2020}, {"draft/2019-09", TKS_DRAFT_2019},
                  {"org/draft-0", TKS_DRAFT_ANCIENT}};
    tks_bytes uri = tks_json_text_of(schema, "$schema");
    for (size_t i = 0; uri.length && i < TKS_COUNT_OF(drafts); i++)
        if (tks_bytes_contain(uri, tks_bytes_of(drafts[i].name)))
            return drafts[i].draft;
    return inherited;
}

static const char *id_keyword(tks_draft draft) {
    return draft == TKS_DRAFT_4 ? "id" : "$id";
}

/* Up to draft 7, a $ref hides its siblings. */
static tks_bytes id_of(const tks_json *schema, tks_draft draft) {
    tks_bytes id = tks_json_text_of(schema, id_keyword(draft));
    return id.data && (draft & TKS_DRAFTS_TO_7) && tks_json_get(schema, "$ref") ? (tks_bytes){0}
                                                                                : id;
}

static tks_schema_place begin_resource(tks_scope *scope, tks_resource resource) {
    tks_spend(scope, tks_json_text_of(resource.root, "$schema").length);
    resource.draft = draft_of(resource.root, resource.draft);
    return (tks_schema_place){resource.root, tks_clone(scope, &resource, 1, sizeof resource)};
}

static tks_schema_place enter(tks_scope *scope, tks_resource *around, const tks_json *schema) {
    tks_spend(scope, schema->kind == TKS_JSON_OBJECT ? schema->count / 4 : 0);
    tks_bytes id = schema == around->root ? (tks_bytes){0} : id_of(schema, around->draft);
    if (!id.length || id.data[0] == '#')
        return (tks_schema_place){schema, around};
    return begin_resource(scope, (tks_resource){.source = around->source,
                                                .root = schema,
                                                .parent = around,
                                                .id = id,
                                                .draft = around->draft});
}

static tks_schema_place open_document(tks_scope *scope, const tks_json_source *source,
                                      const tks_json *root, tks_bytes uri, tks_draft draft) {
    tks_schema_place place =
        begin_resource(scope, (tks_resource){.source = source, .root = root, .draft = draft});
    tks_bytes id = tks_json_text_of(root, id_keyword(place.resource->draft));
    tks_uri_take_fragment(scope, &id);
    place.resource->uri = tks_uri_resolve(scope, uri, id);
    return place;
}

tks_registry tks_registry_open(tks_scope *scope, const tks_json_source *source,
                               const tks_json *root, const tks_grammar_options *options) {
    tks_schema_place place =
        open_document(scope, source, root, TKS_LITERAL(""), TKS_DRAFT_UNSTATED);
    return (tks_registry){.scope = scope, .root = place, .options = options};
}

/* Outermost first, as each URI needs its parent's. */
static tks_bytes uri_of(tks_scope *scope, tks_resource *resource) {
    while (!resource->uri.data) {
        tks_resource *next = resource;
        while (!next->parent->uri.data)
            next = next->parent;
        tks_uri_take_fragment(scope, &next->id);
        next->uri = tks_uri_resolve(scope, next->parent->uri, next->id);
    }
    return resource->uri;
}

/* `mark` is '#' for an anchor, and '*' for the same as a dynamic anchor. */
static tks_bytes name_in(tks_scope *scope, tks_bytes uri, char mark, tks_bytes anchor) {
    tks_bytes marks = {(char[]){'#', mark}, 2};
    return tks_join_texts(scope, tks_join_texts(scope, uri, marks), anchor);
}

static void name_place(tks_registry *registry, tks_bytes uri, char mark, tks_bytes anchor,
                       tks_schema_place place) {
    tks_bytes name = name_in(registry->scope, uri, mark, anchor);
    tks_map_entry *entry = tks_map_add(registry->scope, &registry->places, name.data, name.length);
    if (!entry->pointer)
        entry->pointer = tks_clone(registry->scope, &place, 1, sizeof place);
}

static const tks_schema_place *place_named(tks_registry *registry, tks_bytes uri, char mark,
                                           tks_bytes anchor) {
    tks_bytes name = name_in(registry->scope, uri, mark, anchor);
    const tks_map_entry *entry = tks_map_find(&registry->places, name.data, name.length);
    return entry ? entry->pointer : NULL;
}

static void name_schema(tks_registry *registry, tks_schema_place place) {
    tks_scope *scope = registry->scope;
    tks_bytes uri = uri_of(scope, place.resource);
    tks_bytes id = id_of(place.json, place.resource->draft);
    tks_bytes anchor = tks_json_text_of(place.json, "$anchor");
    tks_bytes dynamic = tks_json_text_of(place.json, "$dynamicAnchor");
    if (place.json == place.resource->root)
        name_place(registry, uri, '#', TKS_LITERAL(""), place);
    if (id.length && (id = tks_uri_take_fragment(scope, &id)).length)
        name_place(registry, uri, '#', id, place);
    if (anchor.length)
        name_place(registry, uri, '#', anchor, place);
    if (place.json == place.resource->root &&
        tks_json_get_if(place.json, "$recursiveAnchor", TKS_JSON_TRUE))
        dynamic = TKS_LITERAL("");
    if (dynamic.data) {
        name_place(registry, uri, '#', dynamic, place);
        name_place(registry, uri, '*', dynamic, place);
        if (++tks_map_add(scope, &registry->dynamic, dynamic.data, dynamic.length)->number == 2)
            TKS_PUSH(scope, registry->shared_anchors, dynamic);
    }
}

/* Whether a keyword's value is an object whose keys are names, not keywords. */
static bool holds_named_schemas(tks_bytes keyword) {
    return tks_is_among(keyword, "properties $defs definitions patternProperties dependencies "
                                 "dependentSchemas");
}

static void index_document(tks_registry *registry, tks_schema_place document) {
    tks_scope *scope = registry->scope;
    TKS_VEC(tks_schema_place) waiting = {0};
    TKS_PUSH(scope, waiting, document);
    for (uint32_t next = 0; next < waiting.count; next++) {
        tks_schema_place place = waiting.items[next];
        if (place.json->kind != TKS_JSON_OBJECT)
            continue;
        name_schema(registry, place);
        for (uint32_t i = 0; i < place.json->count; i++) {
            const tks_json *member = &place.json->items[i];
            if (member->kind < TKS_JSON_ARRAY ||
                tks_is_among(tks_json_key(member), "const enum default examples required type"))
                continue;
            if (member->kind == TKS_JSON_OBJECT && !holds_named_schemas(tks_json_key(member)))
                TKS_PUSH(scope, waiting, enter(scope, place.resource, member));
            else
                for (uint32_t j = 0; j < member->count; j++)
                    TKS_PUSH(scope, waiting, enter(scope, place.resource, &member->items[j]));
        }
    }
}

typedef struct loading {
    tks_registry *registry;
    const tks_document *document;
} loading;

static void load_document(tks_scope *scope, void *argument) {
    const loading *job = argument;
    tks_json_source *source = TKS_NEW(scope, tks_json_source, 1);
    tks_bytes uri = job->document->uri.data ? job->document->uri : TKS_LITERAL("");
    tks_uri_take_fragment(scope, &uri);
    *source = tks_json_source_of(scope, job->document->text);
    tks_schema_place place =
        open_document(scope, source, source->root, uri, job->registry->root.resource->draft);
    name_place(job->registry, uri, '#', TKS_LITERAL(""), place);
    index_document(job->registry, place);
}

static void index_registry(tks_registry *registry) {
    if (registry->places.count)
        return;
    index_document(registry, registry->root);
    for (size_t i = 0; i < registry->options->document_count; i++) {
        loading job = {registry, &registry->options->documents[i]};
        if (tks_try(registry->scope, load_document, &job)) {
            registry->places = registry->dynamic = (tks_map){0};
            registry->shared_anchors.count = 0;
            tks_error_wrap(registry->scope->error, "in the document \"%.*s\"",
                           TKS_SHOW(job.document->uri));
            tks_throw(registry->scope);
        }
    }
}

static const tks_json *find_member(tks_registry *registry, const tks_json *object, tks_bytes key) {
    if (object->count < FEW_MEMBERS)
        return tks_json_find(object, key);
    tks_map_entry *entry =
        tks_map_add(registry->scope, &registry->members, &object, sizeof(void *));
    if (!entry->pointer) {
        tks_map *members = entry->pointer = TKS_NEW(registry->scope, tks_map, 1);
        for (uint32_t i = 0; i < object->count; i++)
            tks_map_add(registry->scope, members, object->items[i].key, object->items[i].key_length)
                ->number = i;
    }
    const tks_map_entry *found = tks_map_find(entry->pointer, key.data, key.length);
    return found ? &object->items[found->number] : NULL;
}

static const tks_json *step_into(tks_registry *registry, const tks_json *value, tks_bytes step) {
    if (value->kind == TKS_JSON_OBJECT)
        return find_member(registry, value, step);
    uint64_t index;
    bool is_index = step.length && tks_read_digits(step, 0, 10, SIZE_MAX, &index) == step.length;
    bool found = is_index && value->kind == TKS_JSON_ARRAY && index < value->count;
    return found ? &value->items[index] : NULL;
}

/* The place has no value if the pointer leads nowhere. */
static tks_schema_place follow_pointer(tks_registry *registry, tks_schema_place place,
                                       tks_bytes pointer) {
    char *step = tks_reserve(registry->scope, pointer.length, 1);
    bool among_names = false;
    for (size_t at = 0; at < pointer.length && place.json;) {
        size_t length = 0;
        for (at++; at < pointer.length && pointer.data[at] != '/'; at++) {
            char byte = pointer.data[at];
            if (byte == '~' && at + 1 < pointer.length &&
                (pointer.data[at + 1] == '0' || pointer.data[at + 1] == '1'))
                byte = pointer.data[++at] == '1' ? '/' : '~';
            step[length++] = byte;
        }
        place.json = step_into(registry, place.json, (tks_bytes){step, length});
        among_names = !among_names && holds_named_schemas((tks_bytes){step, length});
        /* Testing for an id first spares `enter` a look through a wide object, for each pointer. */
        if (place.json && !among_names &&
            step_into(registry, place.json, tks_bytes_of(id_keyword(place.resource->draft))))
            place = enter(registry->scope, place.resource, place.json);
    }
    return place;
}

struct tks_bindings {
    const tks_bindings *outer;
    const tks_schema_place *target;
    tks_bytes anchor;
};

static const tks_schema_place *bound_to(tks_scope *scope, const tks_bindings *bindings,
                                        tks_bytes anchor) {
    for (; bindings; bindings = bindings->outer) {
        tks_spend(scope, 1);
        if (tks_bytes_equal(bindings->anchor, anchor))
            return bindings->target;
    }
    return NULL;
}

/* The place as reached from another: its resource binds the anchors that are still free. */
static tks_schema_place reached_from(tks_registry *registry, const tks_resource *from,
                                     tks_schema_place place) {
    tks_scope *scope = registry->scope;
    if (!registry->follows_paths || place.resource == from)
        return place;
    index_registry(registry);
    tks_bytes uri = uri_of(scope, place.resource);
    const tks_bindings *bindings = from->bindings;
    for (uint32_t i = 0; i < registry->shared_anchors.count; i++) {
        tks_bytes anchor = registry->shared_anchors.items[i];
        const tks_schema_place *target = place_named(registry, uri, '*', anchor);
        tks_spend(scope, 1);
        if (!target || bound_to(scope, bindings, anchor))
            continue;
        tks_bindings added = {bindings, target, anchor};
        const void *shared = tks_map_add(scope, &registry->bindings, &added, sizeof added)->key;
        bindings = shared;
    }
    place.resource = tks_clone(scope, place.resource, 1, sizeof *place.resource);
    place.resource->bindings = bindings;
    return place;
}

tks_schema_place tks_registry_enter(tks_registry *registry, tks_resource *around,
                                    const tks_json *schema) {
    return reached_from(registry, around, enter(registry->scope, around, schema));
}

/* A dynamic reference leads to the outermost anchor of its name on the way there. The way does not
 * matter if the root has one, or if there is only one. */
static tks_schema_place follow_dynamic(tks_registry *registry, const tks_resource *from,
                                       tks_schema_place found, tks_bytes anchor) {
    tks_scope *scope = registry->scope;
    index_registry(registry);
    if (!place_named(registry, uri_of(scope, found.resource), '*', anchor))
        return found;
    const tks_schema_place *outermost =
        place_named(registry, registry->root.resource->uri, '*', anchor);
    if (!outermost && tks_map_find(&registry->dynamic, anchor.data, anchor.length)->number > 1) {
        registry->needs_paths = !registry->follows_paths;
        if (registry->needs_paths)
            tks_fail(scope, TKS_ERROR_UNSUPPORTED, "the target depends on the path to here");
        outermost = bound_to(scope, from->bindings, anchor);
    }
    return outermost ? *outermost : found;
}

tks_schema_place tks_registry_resolve(tks_registry *registry, tks_resource *from,
                                      tks_bytes reference, bool dynamic) {
    tks_scope *scope = registry->scope;
    tks_bytes uri = reference;
    tks_bytes fragment = tks_uri_take_fragment(scope, &uri);
    bool is_pointer = !fragment.length || fragment.data[0] == '/';
    tks_schema_place found = {0};
    if (!uri.length && is_pointer) {
        /* Schemas in the wild give parts an id, yet mean "#/definitions/x" from the document's
         * root. No validator gives such a pointer another meaning, as it leads nowhere. */
        for (tks_resource *around = from; around && !found.json; around = around->parent)
            found = follow_pointer(registry, (tks_schema_place){around->root, around}, fragment);
    } else {
        index_registry(registry);
        uri = tks_uri_resolve(scope, uri_of(scope, from), uri);
        const tks_schema_place *document = place_named(registry, uri, '#', TKS_LITERAL(""));
        if (!document)
            tks_fail(scope, TKS_ERROR_UNSUPPORTED,
                     "the document \"%.*s\" was not supplied, and none is ever fetched",
                     TKS_SHOW(uri));
        const tks_schema_place *anchor =
            is_pointer ? NULL
                       : place_named(registry, uri_of(scope, document->resource), '#', fragment);
        if (is_pointer || anchor)
            found = anchor ? *anchor : follow_pointer(registry, *document, fragment);
    }
    if (!found.json)
        tks_fail(scope, TKS_ERROR_SYNTAX, "\"%.*s\" points at nothing", TKS_SHOW(reference));
    return reached_from(registry, from,
                        dynamic ? follow_dynamic(registry, from, found, fragment) : found);
}
