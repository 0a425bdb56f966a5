/* A schema's strings as plain text, with no quotes and no escapes. */
#include "compile/schema/lower/lower.h"

tks_words tks_lower_raw_string(tks_schema_ctx *c, const tks_plan *root, bool *may_be_empty) {
    tks_words records = {0};
    tks_shapes shapes = root->set->of[TKS_JSON_STRING];
    for (uint32_t i = 0; i < shapes.count; i++) {
        const tks_any_shape *shape = shapes.items[i];
        tks_bytes_vec literals = shape->literals;
        tks_language language =
            literals.count ? tks_cached_texts(c->builder, literals.items, literals.count)->language
                           : tks_exact_language(c, shape->string.subset);
        *may_be_empty |= tks_language_contains(language, TKS_LITERAL(""));
        language.min_length = tks_max(language.min_length, 1);
        uint32_t record = tks_builder_add_text(c->builder, language, true);
        if (record)
            TKS_PUSH(c->scope, records, record);
    }
    if (!*may_be_empty && !records.count)
        tks_fail(c->scope, TKS_ERROR_UNSATISFIABLE, "no raw string fits the schema");
    return records;
}
