/* The JSON Schema front end. */
#ifndef TKS_SCHEMA_SCHEMA_H
#define TKS_SCHEMA_SCHEMA_H

#include "base/json.h"
#include "grammar/builder.h"

/* Adds a terminal for the JSON texts that fit `schema`, which is the source's root or a value
 * inside it, and is the document that "#" names. Fails if no text fits. */
uint32_t tks_schema_add(tks_builder *builder, const tks_json_source *source, const tks_json *schema,
                        const tks_grammar_options *options);

#endif
