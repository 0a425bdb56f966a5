/* A directed graph in a scope's arena, for a least fixed point: what reaches each vertex. */
#ifndef TKS_BASE_GRAPH_H
#define TKS_BASE_GRAPH_H

#include "base/scope.h"

struct tks_graph_link {
    uint32_t target, next;
};

typedef struct tks_graph {
    tks_scope *scope;
    uint32_t vertex_count;
    uint32_t *heads; /* by vertex, a list of its links, which count from 1 */
    TKS_VEC(struct tks_graph_link) links;
    tks_words waiting; /* the vertices that have bits to pass on */
    bool *is_waiting;
} tks_graph;

static inline tks_graph tks_graph_new(tks_scope *scope, uint32_t vertex_count) {
    tks_graph graph = {scope, vertex_count, TKS_NEW(scope, uint32_t, vertex_count),
                       .is_waiting = TKS_NEW(scope, bool, vertex_count)};
    TKS_ROOM(scope, graph.links, vertex_count);
    return graph;
}

static inline void tks_graph_link(tks_graph *graph, uint32_t from, uint32_t to) {
    TKS_PUSH(graph->scope, graph->links, (struct tks_graph_link){to, graph->heads[from]});
    graph->heads[from] = graph->links.count;
}

/* Each vertex has a set of bits, in `words` words, and gains those of all that lead to it.
 * The graph is left with no links, for another use. */
void tks_graph_spread(tks_graph *graph, uint32_t *sets, size_t words);

#endif
