/* Schema documents: their drafts, their base URIs, and what a reference points at. A *registry*
 * holds the root document and those that the caller supplied. */
#ifndef TKS_COMPILE_SCHEMA_DOCUMENT_H
#define TKS_COMPILE_SCHEMA_DOCUMENT_H

#include "base/json.h"
#include "base/map.h"

/* Bits, so that a keyword can name the drafts that have it. */
typedef enum tks_draft {
    TKS_DRAFT_4 = 1,
    TKS_DRAFT_6 = 2,
    TKS_DRAFT_7 = 4,
    TKS_DRAFT_2019 = 8,
    TKS_DRAFT_2020 = 16,
    TKS_DRAFT_UNSTATED = 32, /* 2020-12, and also the older spellings */
    TKS_DRAFT_ANCIENT = 64   /* before draft 4 */
} tks_draft;

#define TKS_DRAFTS_TO_7 (TKS_DRAFT_4 | TKS_DRAFT_6 | TKS_DRAFT_7)

/* Where each dynamic anchor leads, given the resources that were entered on the way to a schema.
 * Equal lists have one address. */
typedef struct tks_bindings tks_bindings;

/* A schema with a base URI of its own, and all that is inside it. */
typedef struct tks_resource {
    const tks_json_source *source;
    const tks_json *root;
    struct tks_resource *parent; /* NULL for a document */
    tks_bytes id;                /* relative to the parent's URI */
    tks_bytes uri;               /* worked out when first needed */
    tks_draft draft;
    const tks_bindings *bindings; /* a resource has a copy for each way that it is reached */
} tks_resource;

/* A value, and the resource that it stands in. */
typedef struct tks_schema_place {
    const tks_json *json;
    tks_resource *resource;
} tks_schema_place;

typedef struct tks_registry {
    tks_scope *scope;
    tks_schema_place root;
    const tks_grammar_options *options; /* for their documents */
    tks_map places;  /* by URI, with any anchor; made at the first reference that needs it */
    tks_map dynamic; /* how many schemas have each dynamic anchor */
    tks_map members; /* a table of keys for each large object that a pointer went through */

    /* Few schemas have a dynamic reference whose target depends on the path to it. Meeting one sets
     * `needs_paths` and fails, and the caller starts again with `follows_paths`. */
    bool needs_paths, follows_paths;
    TKS_VEC(tks_bytes) shared_anchors; /* the dynamic anchors that several schemas have */
    tks_map bindings;
} tks_registry;

tks_registry tks_registry_open(tks_scope *scope, const tks_json_source *source,
                               const tks_json *root, const tks_grammar_options *options);

/* The place of a subschema, which may begin a resource. */
tks_schema_place tks_registry_enter(tks_registry *registry, tks_resource *around,
                                    const tks_json *schema);

/* Follows a $ref, or with `dynamic` a $dynamicRef or $recursiveRef. */
tks_schema_place tks_registry_resolve(tks_registry *registry, tks_resource *from,
                                      tks_bytes reference, bool dynamic);

/* ---- uri.c ---- */

/* Cuts the fragment off `uri`, and returns it without its '#', percent-decoded. */
tks_bytes tks_uri_take_fragment(tks_scope *scope, tks_bytes *uri);

/* Neither has a fragment. */
tks_bytes tks_uri_resolve(tks_scope *scope, tks_bytes base, tks_bytes reference);

#endif
