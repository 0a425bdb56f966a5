// Token budgets for resident grammars. The CPU makes the cost tables (src/grammar/costs.h), and
// these functions read them as those of src/machine/cost do. A cost of UNBOUNDED fits no budget.

fn has_budget() -> bool {
    return row.grammar == RESIDENT && field(MAX_TOKENS) != 0u;
}

// A word of the tks_wgsl_costs before a grammar's record.
fn costs_field(offset: u32) -> u32 {
    return tables[row.root - COSTS_WORDS + offset];
}

fn cost_list(index: u32) -> u32 {
    return tables[row.root - costs_field(COSTS_LIST) + index];
}

fn add_costs(a: u32, b: u32) -> u32 {
    return a + min(b, UNBOUNDED - a);
}

// As tks_depth_cost.
fn depth_cost(depth: u32) -> u32 {
    let depths = costs_field(COSTS_DEPTHS);
    let drop = costs_field(COSTS_DROP);
    if depth < depths {
        return cost_list(depth);
    }
    if depths == 0u || drop == 0u {
        return select(UNBOUNDED, 0u, depths == 0u);
    }
    let drops = (depth - depths) / drop + 1u;
    return add_costs(drops, cost_list(depth - drops * drop));
}

// As tks_lexeme_cost.
fn text_cost(dfa_state: u32, count: u32) -> u32 {
    let own = STATE_COSTS + dfa_state * STATE_COST_WORDS;
    let needed = lexeme.min_length - min(count, lexeme.min_length);
    let shortest = tables[lexeme.shortest + dfa_state];
    if needed <= shortest {
        return cost_list(own + COST_TOKENS);
    }
    let padding = cost_list(own + COST_PADDING);
    let padded = add_costs(cost_list(own + COST_IF_PADDED),
                           (needed - shortest - 1u) / max(padding, 1u) + 1u);
    let dfa = row.root + LEXEME_DFA;
    let is_gapless = (tables[dfa + DFA_FLAGS] & DFA_GAPLESS) != 0u;
    let steps = add_costs(needed, select(tables[dfa + DFA_STATE_COUNT], 0u, is_gapless));
    let step_bytes = cost_list(STEP_BYTES);
    let bytewise = select(UNBOUNDED, step_bytes * steps, step_bytes <= UNBOUNDED / steps);
    return min(select(padded, UNBOUNDED, padding == 0u), bytewise);
}

// Whether one-byte tokens spell the last `bytes` of some code point of the span.
fn is_spellable(span: vec2u, bytes: u32) -> bool {
    for (var code_point = span.x; code_point <= span.y;) {
        var left = bytes;
        for (; left > 0u; left--) {
            let ending = (code_point >> (6u * (left - 1u))) & 0x3Fu;
            if !has_bit(costs_field(COSTS_ENDINGS + ending / 32u), ending) {
                break;
            }
        }
        if left == 0u {
            return true;
        }
        code_point = (code_point | ((1u << (6u * (left - 1u))) - 1u)) + 1u;
    }
    return false;
}

// Whether the text can still close in time from a live cursor, which `token` has led to.
fn fits_budget(cursor: Cursor, token: u32) -> bool {
    if !has_budget() || has_role(token, TOKEN_EOS) {
        return true;
    }
    if cursor.tokens >= field(MAX_TOKENS) {
        return false;
    }
    let allowance = field(MAX_TOKENS) - cursor.tokens - 1u;
    if tables[row.root] == RECORD_STACK_MACHINE {
        return depth_cost(cursor.count) <= allowance;
    }
    return can_finish(cursor, allowance);
}

// For a row that has just taken a token from the mask of this slot.
fn note_forcing(slot_at: u32) {
    if field(FORCED_SINCE) == 0u && state[slot_at + NARROWED] != 0u {
        set_field(FORCED_SINCE, generated());
    }
}
