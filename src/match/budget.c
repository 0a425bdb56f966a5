#include "match/budget.h"

tks_status tks_budget_start(tks_matcher *matcher, tks_error *error) {
    return tks_grammar_min_tokens(matcher->grammar, NULL, error);
}

tks_status tks_grammar_min_tokens(const tks_grammar *grammar, uint32_t *tokens, tks_error *error) {
    (void)grammar, (void)tokens;
    return tks_report(error, TKS_ERROR_UNSUPPORTED, "token budgets are not supported yet");
}

bool tks_budget_allows(const tks_matcher *matcher, tks_position position) {
    return matcher && position.count;
}

bool tks_budget_allows_cursor(const tks_matcher *matcher, const tks_cursor *cursor) {
    return matcher && cursor;
}

tks_inside_verdict tks_budget_for_inside(const tks_matcher *matcher, const tks_cursor *cursor,
                                         const tks_slice *slice) {
    return matcher && cursor && slice ? TKS_INSIDE_UNKNOWN : TKS_INSIDE_NONE;
}
