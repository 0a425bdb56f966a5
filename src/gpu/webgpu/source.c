/* The shaders' text: WGSL definitions made from the C layout, then the files of shaders/.
 * A step runs these, and leaves out those that no row needs:
 *
 *   follow_draft  copies a row's state past a draft, so that the others take it as one more row
 *   fill          the masks of resident grammars, running each token's bytes through their tables
 *   edit          bias and penalties, counted from the token buffer
 *   scan          the largest logit and the weight of each 256
 *   choose        the filters and the draw
 *   commit        the grammar, the token, the position and the status */
#include "gpu/webgpu/layout.h"

#include "base/memory.h"
#include "gpu/selftest_case.h"
#include "grammar/grammar.h"
#include <stdio.h>
#include <string.h>

/* The build embeds them. The text ends in NUL. */
extern const unsigned char tks_wgsl_shaders[];

#define SIGNED(name, value)                                                                        \
    { #name, (long long)(value), "" }
#define NUMBER(name, value)                                                                        \
    { #name, (long long)(value), "u" }
#define SAME(name) NUMBER(name, TKS_##name)
#define WORDS(name, type) NUMBER(name, sizeof(type) / 4)
#define AT(name, type, member) NUMBER(name, offsetof(type, member) / 4)
#define ROW(name, member) AT(name, tks_wgsl_row, member)
#define RECORD(name, member) ROW(name, record.member)
#define SETTING(name, member) RECORD(name, settings.member)
#define BINDING(name) NUMBER(BIND_##name, 1 + TKS_BIND_##name),

// clang-format off
static const struct {
    const char *name;
    long long value;
    const char *suffix;
} constants[] = {
    TKS_BINDINGS(BINDING)
    NUMBER(LANES, TKS_WGSL_LANES), NUMBER(FEW_LANES, TKS_WGSL_FEW_LANES),
    NUMBER(EDIT_TOKENS, TKS_WGSL_EDIT_TOKENS), NUMBER(SCAN_TOKENS, TKS_WGSL_SCAN_TOKENS),
    SAME(DTYPE_F32), SAME(DTYPE_F16), NUMBER(MAX_EOS, TKS_ROW_MAX_EOS),

    /* Statuses. */
    SIGNED(RUNNING, TKS_ROW_RUNNING), SIGNED(FINISHED, TKS_ROW_FINISHED),
    SIGNED(FULL, TKS_ROW_FULL), SIGNED(EMPTY, TKS_ROW_EMPTY),
    SIGNED(FORCED_BY_BUDGET, TKS_ROW_FORCED_BY_BUDGET),
    SIGNED(ERROR_ARGUMENT, TKS_ERROR_ARGUMENT), SIGNED(ERROR_REFUSED, TKS_ERROR_REFUSED),
    SIGNED(ERROR_DEAD_END, TKS_ERROR_DEAD_END), SIGNED(ERROR_NO_CHOICE, TKS_ERROR_NO_CHOICE),
    SIGNED(SLOT_OPEN, TKS_SLOT_OPEN),

    /* The recipe. */
    SAME(SIGN_BIT), SAME(PLUS_INFINITY), SAME(MINUS_INFINITY), SAME(UNBOUNDED), SAME(NO_KEY),
    SAME(LOWEST_KEY), SAME(INFINITE_KEY), SAME(FAR), SAME(GROUP), SAME(LOCAL_ONE), SAME(WEIGHT_BITS),
    SIGNED(POWER_C0, TKS_POWER_C0), SIGNED(POWER_C1, TKS_POWER_C1),
    SIGNED(POWER_C2, TKS_POWER_C2), SIGNED(POWER_C3, TKS_POWER_C3),

    /* A row's fields. */
    SETTING(SEED, rules.seed_low), SETTING(GREEDY, rules.greedy),
    SETTING(FILTER_SCALE, rules.filter_scale), SETTING(DRAW_SCALE, rules.draw_scale),
    SETTING(TOP_K, rules.top_k), SETTING(TOP_P, rules.top_p),
    SETTING(MAX_DISTANCE, rules.max_distance), SETTING(PENALTIES, rules.penalties),
    SETTING(PROMPT_LENGTH, prompt_length), SETTING(MAX_LENGTH, max_length),
    SETTING(MIN_TOKENS, min_tokens), SETTING(FIRST_STEP, first_step),
    SETTING(PENALIZES, penalizes), SETTING(PENALTY_WINDOW, penalty_window),
    SETTING(COUNT_PROMPT, count_prompt), SETTING(BIAS_COUNT, bias_count),
    SETTING(EOS_COUNT, eos_count), SETTING(EOS_IDS, eos_ids),
    RECORD(GRAMMAR_KIND, grammar.kind), RECORD(GRAMMAR_SERIAL, grammar.serial),
    RECORD(LENGTH, length), RECORD(ACCEPTED, accepted), ROW(CURSOR, cursor),
    ROW(CHOICE, choice), ROW(OUTCOME, outcome), ROW(HELD_KEYS, held_keys),
    RECORD(UNDOABLE, undoable), ROW(DRAFTS_FOLLOWED, drafts_followed),
    ROW(DRAFT, draft), ROW(SLOT_STATUS, status),
    ROW(UPLOADED_DRAFT, uploaded_draft), ROW(UPLOADED_FAULT, uploaded_fault),
    ROW(SOFTMAX_TOP, softmax_top), ROW(TOP_SURPRISE, top_surprise),
    ROW(OFFER_COUNT, offer_count), WORDS(BIASES, tks_wgsl_row),
    SAME(NO_GRAMMAR), NUMBER(RESIDENT, TKS_RESIDENT_GRAMMAR), NUMBER(HOSTED, TKS_HOSTED_GRAMMAR),
    NUMBER(CURSOR_WORDS, TKS_WGSL_CURSOR_WORDS),

    /* Inputs from the host. */
    AT(START_POSITION, tks_wgsl_start, position), AT(START_STATUS, tks_wgsl_start, status),
    AT(START_ROW, tks_wgsl_start, row), AT(START_PROMPT_WORDS, tks_wgsl_start, prompt_words),
    AT(EXCHANGE_ACCEPTED, tks_mask_request, wanted), AT(EXCHANGE_STATUS, tks_mask_request, status),
    WORDS(EXCHANGE_MASKS, tks_mask_request),
    WORDS(CASE_WORDS, tks_selftest_case), AT(CASE_LOGIT, tks_selftest_input, logit),
    AT(CASE_OTHER, tks_selftest_input, other), AT(CASE_SCALE, tks_selftest_input, scale),
    AT(CASE_BIAS, tks_selftest_input, bias), AT(CASE_PENALTIES, tks_selftest_input, penalties),

    /* The tables. */
    AT(TOKEN_COUNT, tks_wgsl_tables, token_count), AT(ROLES_AT, tks_wgsl_tables, roles),
    AT(STARTS_AT, tks_wgsl_tables, starts), AT(PIECES_AT, tks_wgsl_tables, pieces),
    AT(DROPS_LEADING_SPACE, tks_wgsl_tables, drops_leading_space), SAME(TOKEN_TEXT), SAME(TOKEN_EOS),
    SAME(RECORD_STACK_MACHINE), AT(STACK_COUNT, tks_stack_record, count),
    AT(STACK_FINAL_DEPTH, tks_stack_record, final_depth), WORDS(STACK_TABLES, tks_stack_record),
    AT(LEXEME_MIN_LENGTH, tks_lexeme_record, min_length),
    AT(LEXEME_MAX_LENGTH, tks_lexeme_record, max_length),
    NUMBER(LEXEME_DFA, (sizeof(tks_lexeme_record) + 15) / 16 * 4),
    AT(DFA_START, tks_dfa, start), AT(DFA_STATE_COUNT, tks_dfa, state_count),
    AT(DFA_CLASS_COUNT, tks_dfa, class_count), AT(DFA_RANGE_COUNT, tks_dfa, range_count),
    AT(DFA_ASCII_CLASSES, tks_dfa, ascii_class), WORDS(DFA_WORDS, tks_dfa),

    /* Token budgets. */
    SETTING(MAX_TOKENS, max_tokens), ROW(NARROWED, narrowed),
    RECORD(FORCED_SINCE, forced_since), WORDS(COSTS_WORDS, tks_wgsl_costs),
    AT(COSTS_LIST, tks_wgsl_costs, list), AT(COSTS_ENDINGS, tks_wgsl_costs, endings),
    AT(COSTS_DEPTHS, tks_wgsl_costs, depths), AT(COSTS_DROP, tks_wgsl_costs, drop),
    AT(STEP_BYTES, tks_state_costs, step_bytes), WORDS(STATE_COSTS, tks_state_costs),
    WORDS(STATE_COST_WORDS, tks_state_cost), AT(COST_TOKENS, tks_state_cost, tokens),
    AT(COST_IF_PADDED, tks_state_cost, tokens_if_padded), AT(COST_PADDING, tks_state_cost, padding),
    AT(DFA_FLAGS, tks_dfa, flags), SAME(DFA_GAPLESS),

    /* A beam search's record. */
    AT(SEARCH_STATUS, tks_search_head, status), AT(SEARCH_LENGTH, tks_search_head, length),
    AT(LIVE_COUNT, tks_search_head, live_count), AT(FINISHED_COUNT, tks_search_head, finished_count),
    WORDS(HYPOTHESES, tks_search_head), WORDS(HYPOTHESIS_WORDS, tks_hypothesis),
    AT(HYPOTHESIS_PENALIZED, tks_hypothesis, score.penalized),
    AT(HYPOTHESIS_COST, tks_hypothesis, score.cost), AT(HYPOTHESIS_LINK, tks_hypothesis, last),
    AT(HYPOTHESIS_LENGTH, tks_hypothesis, length),
};
// clang-format on

#define START_MEMBER(name) "    " #name "_at: u32,\n"
#define MEMBER(name) "    " #name ": u32,\n"

char *tks_wgsl_module(void) {
    enum { COUNT = sizeof constants / sizeof *constants, MOST_LINE_BYTES = 64 };
    static const char call[] =
        "struct Call {\n" TKS_BINDINGS(START_MEMBER) TKS_WGSL_ARGUMENTS(MEMBER) "}\n";
    const char *shaders = (const char *)tks_wgsl_shaders;
    size_t size = (size_t)COUNT * MOST_LINE_BYTES + sizeof call + strlen(shaders);
    char *text = tks_malloc(size);
    size_t length = 0;
    for (size_t i = 0; text && i < COUNT; i++)
        length += (size_t)snprintf(text + length, size - length, "const %s = %lld%s;\n",
                                   constants[i].name, constants[i].value, constants[i].suffix);
    if (text)
        (void)snprintf(text + length, size - length, "%s%s", call, shaders);
    return text;
}
