#include "base/graph.h"

void tks_graph_spread(const tks_graph *graph, uint32_t *sets, size_t words) {
    uint32_t *waiting = tks_reserve(graph->scope, graph->vertex_count, sizeof *waiting);
    bool *is_waiting = TKS_NEW(graph->scope, bool, graph->vertex_count);
    uint32_t count = 0;
    for (uint32_t vertex = 0; vertex < graph->vertex_count; vertex++) {
        for (size_t i = 0; i < words && graph->heads[vertex]; i++)
            is_waiting[vertex] |= sets[vertex * words + i] != 0;
        if (is_waiting[vertex])
            waiting[count++] = vertex;
    }
    while (count) {
        uint32_t vertex = waiting[--count];
        is_waiting[vertex] = false;
        for (uint32_t at = graph->heads[vertex]; at; at = graph->links.items[at - 1].next) {
            uint32_t target = graph->links.items[at - 1].target;
            uint32_t gained = 0;
            tks_spend(graph->scope, 2);
            for (size_t i = 0; i < words; i++) {
                gained |= sets[vertex * words + i] & ~sets[target * words + i];
                sets[target * words + i] |= sets[vertex * words + i];
            }
            if (gained && !is_waiting[target]) {
                is_waiting[target] = true;
                waiting[count++] = target;
            }
        }
    }
}
