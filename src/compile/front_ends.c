/* Picks the front end of a grammar with rules, and says in which part of it a fault lies. */
#include "compile/compile.h"
#include "compile/gbnf/gbnf.h"
#include "compile/lark/lark.h"
#include "compile/tags/tags.h"
#include <stdlib.h>

typedef struct reading {
    tks_tree *tree;
    tks_grammar_kind kind;
    tks_bytes source;
} reading;

/* The regex's parts become terminals. */
static tks_node *read_large_regex(tks_tree *tree, tks_bytes source) {
    tks_node *root = tks_node_split(tree, tks_expr_parse(tree->exprs, source, TKS_REGEX_SOURCE));
    if (!root->is[TKS_FINISHES])
        tks_fail(tree->scope, TKS_ERROR_UNSATISFIABLE, "no text matches the pattern");
    return root;
}

/* Puts the name of the tool that the fault lies in before its message. */
static void name_tool(tks_scope *scope, const tks_fault_context *context) {
    const tks_tool_request *request = context->argument;
    tks_error *error = scope->error;
    static const char prefix[] = "/tools/";
    if (strncmp(error->pointer, prefix, sizeof prefix - 1) != 0)
        return;
    unsigned long index = strtoul(error->pointer + sizeof prefix - 1, NULL, 10);
    if (index >= request->tool_count)
        return;
    tks_error named = *error;
    tks_error_wrap(&named, "tool '%.*s'", TKS_SHOW(request->tools[index].name));
    memcpy(error->message, named.message, sizeof named.message);
}

static const tks_grammar_options *with_documents(tks_scope *scope, const tks_tool_request *request,
                                                 const tks_grammar_options *given) {
    if (!request->document_count)
        return given;
    tks_grammar_options *options = tks_clone(scope, given, 1, sizeof *given);
    options->document_count += request->document_count;
    tks_document *documents = TKS_NEW(scope, tks_document, options->document_count);
    for (size_t i = 0; i < options->document_count; i++)
        documents[i] = i < given->document_count ? given->documents[i]
                                                 : request->documents[i - given->document_count];
    options->documents = documents;
    return options;
}

/* A request with tools is read by way of a structural tag. */
static tks_node *read_tools(tks_tree *tree, tks_bytes source) {
    tks_scope *scope = tree->scope;
    const tks_tool_request *request = tks_request_read(scope, source);
    tree->options = with_documents(scope, request, tree->options);
    TKS_PUSH(scope, tree->fault_contexts, (tks_fault_context){name_tool, .argument = request});
    tks_node *root = tks_tags_read_format(tree, request->source, tks_request_tag(scope, request));
    tks_end_part(tree);
    return root;
}

static void read_root(tks_scope *scope, void *argument) {
    (void)scope;
    const reading *job = argument;
    tks_front_end *read = job->kind == TKS_GRAMMAR_REGEX   ? read_large_regex
                          : job->kind == TKS_GRAMMAR_GBNF  ? tks_gbnf_read
                          : job->kind == TKS_GRAMMAR_LARK  ? tks_lark_read
                          : job->kind == TKS_GRAMMAR_TOOLS ? read_tools
                                                           : tks_tags_read;
    job->tree->root = read(job->tree, job->source);
}

tks_tree *tks_read_tree(tks_builder *builder, tks_grammar_kind kind, tks_bytes source,
                        const tks_grammar_options *options) {
    tks_tree *tree = tks_tree_new(builder, options);
    tree->read_format = tks_tags_read_format_text;
    if (!tks_try(tree->scope, read_root, &(reading){tree, kind, source}))
        return tree;
    for (uint32_t i = tree->fault_contexts.count; i--;)
        tree->fault_contexts.items[i].amend(tree->scope, &tree->fault_contexts.items[i]);
    tks_throw(tree->scope);
}
