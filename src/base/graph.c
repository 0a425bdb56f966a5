#include "base/graph.h"

#include <string.h>

static void enqueue(tks_graph *graph, uint32_t vertex) {
    if (graph->is_waiting[vertex] || !graph->heads[vertex])
        return;
    graph->is_waiting[vertex] = true;
    TKS_PUSH(graph->scope, graph->waiting, vertex);
}

void tks_graph_spread(tks_graph *graph, uint32_t *sets, size_t words) {
    for (uint32_t vertex = 0; vertex < graph->vertex_count; vertex++)
        for (size_t i = 0; i < words; i++)
            if (sets[vertex * words + i])
                enqueue(graph, vertex);
    while (graph->waiting.count) {
        uint32_t vertex = graph->waiting.items[--graph->waiting.count];
        graph->is_waiting[vertex] = false;
        for (uint32_t at = graph->heads[vertex]; at; at = graph->links.items[at - 1].next) {
            uint32_t target = graph->links.items[at - 1].target;
            uint32_t gained = 0;
            tks_spend(graph->scope, 2);
            for (size_t i = 0; i < words; i++) {
                gained |= sets[vertex * words + i] & ~sets[target * words + i];
                sets[target * words + i] |= sets[vertex * words + i];
            }
            if (gained)
                enqueue(graph, target);
        }
    }
    memset(graph->heads, 0, graph->vertex_count * sizeof *graph->heads);
    graph->links.count = 0;
}
