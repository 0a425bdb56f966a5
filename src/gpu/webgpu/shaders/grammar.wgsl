// Resident grammars: stack machines, and regular languages over UTF-8. `tables` holds their records
// and automata just as the CPU does (src/grammar/program.h, src/regex/dfa.h).

struct Cursor {
    state: u32,   // the automaton's, or 1 in a stack machine; 0 is refused
    count: u32,   // code points so far, or the stack's depth
    pending: u32, // of a begun code point: its bytes << 28 | bytes to come << 24 | bits so far
    tokens: u32,
}

fn load_cursor(at: u32) -> Cursor {
    return Cursor(state[at], state[at + 1u], state[at + 2u], state[at + 3u]);
}

fn store_cursor(at: u32, cursor: Cursor) {
    state[at] = cursor.state;
    state[at + 1u] = cursor.count;
    state[at + 2u] = cursor.pending;
    state[at + 3u] = cursor.tokens;
}

fn table_byte(at: u32, index: u32) -> u32 {
    return (tables[at + index / 4u] >> (8u * (index % 4u))) & 0xFFu;
}

fn has_role(token: u32, role: u32) -> bool {
    return token < tables[TOKEN_COUNT] && (table_byte(tables[ROLES_AT], token) & role) != 0u;
}

// ---- Regular languages ----

struct Lexeme {
    min_length: u32,
    max_length: u32,
    class_count: u32,
    range_count: u32,
    // Where the automaton's arrays are.
    ascii_classes: u32,
    next: u32,
    shortest: u32,
    longest: u32,
    range_firsts: u32,
}

var<private> lexeme: Lexeme; // the row's, if its grammar is one

fn open_grammar() {
    row.grammar = field(GRAMMAR_KIND);
    row.root = tables[field(GRAMMAR_SERIAL)];
    if row.grammar == RESIDENT && tables[row.root] != RECORD_STACK_MACHINE {
        let dfa = row.root + LEXEME_DFA;
        let states = tables[dfa + DFA_STATE_COUNT];
        let classes = tables[dfa + DFA_CLASS_COUNT];
        let shortest = dfa + DFA_WORDS + states * classes;
        lexeme = Lexeme(tables[row.root + LEXEME_MIN_LENGTH], tables[row.root + LEXEME_MAX_LENGTH],
                        classes, tables[dfa + DFA_RANGE_COUNT], dfa + DFA_ASCII_CLASSES,
                        dfa + DFA_WORDS, shortest, shortest + states, shortest + 2u * states);
    }
}

// Whether a text of `count` code points that leads to this state can still finish.
fn is_live(dfa_state: u32, count: u32) -> bool {
    let too_long = lexeme.max_length != UNBOUNDED &&
        (count > lexeme.max_length ||
         tables[lexeme.shortest + dfa_state] > lexeme.max_length - count);
    let too_short = count < lexeme.min_length &&
        tables[lexeme.longest + dfa_state] < lexeme.min_length - count;
    return dfa_state != 0u && !too_long && !too_short;
}

// The range that holds a code point of 0x80 or more.
fn range_of(code_point: u32) -> u32 {
    var low = 0u;
    for (var count = lexeme.range_count; count > 1u; count -= count / 2u) {
        low += select(0u, count / 2u, tables[lexeme.range_firsts + low + count / 2u] <= code_point);
    }
    return low;
}

fn range_class(range: u32) -> u32 {
    return tables[lexeme.range_firsts + lexeme.range_count + range];
}

fn next_state(dfa_state: u32, class_index: u32) -> u32 {
    return tables[lexeme.next + dfa_state * lexeme.class_count + class_index];
}

// The first and last code point that `pending` may become. An overlong form leaves none.
fn pending_span(pending: u32) -> vec2u {
    let bytes = pending >> 28u;
    let open_bits = 6u * ((pending >> 24u) & 15u);
    let first = (pending & 0xFFFFFFu) << open_bits;
    let least = select(select(0x10000u, 0x800u, bytes == 3u), 0x80u, bytes == 2u);
    return vec2u(max(first, least), min(first | ((1u << open_bits) - 1u), 0x10FFFFu));
}

fn read_byte(before: Cursor, byte: u32) -> Cursor {
    var cursor = before;
    var class_index = table_byte(lexeme.ascii_classes, byte % 0x80u);
    if cursor.pending != 0u {
        let bits = ((cursor.pending & 0xFFFFFFu) << 6u) | (byte & 0x3Fu);
        cursor.pending = ((cursor.pending & 0xFF000000u) - 0x01000000u) | bits;
        let span = pending_span(cursor.pending);
        if (byte & 0xC0u) != 0x80u || span.x > span.y {
            return Cursor();
        }
        if (cursor.pending & 0x0F000000u) != 0u {
            return cursor;
        }
        class_index = range_class(range_of(bits));
    } else if byte >= 0x80u {
        let bytes = 2u + u32(byte >= 0xE0u) + u32(byte >= 0xF0u);
        cursor.pending = (bytes << 28u) | ((bytes - 1u) << 24u) | (byte & (0x7Fu >> bytes));
        cursor.state = select(0u, cursor.state, byte >= 0xC2u && byte <= 0xF4u);
        return cursor;
    }
    let counts = lexeme.max_length != UNBOUNDED || cursor.count < lexeme.min_length;
    return Cursor(next_state(cursor.state, class_index), cursor.count + u32(counts), 0u, cursor.tokens);
}

// Whether the text can still finish, within `allowance` tokens unless that is UNBOUNDED.
fn can_finish(cursor: Cursor, allowance: u32) -> bool {
    if cursor.pending == 0u {
        return is_live(cursor.state, cursor.count) &&
               (allowance == UNBOUNDED || text_cost(cursor.state, cursor.count) <= allowance);
    }
    let bytes = (cursor.pending >> 24u) & 15u;
    var span = pending_span(cursor.pending);
    for (var range = range_of(span.x); span.x <= span.y; range++) {
        let next_first = tables[lexeme.range_firsts + range + 1u];
        let last = select(span.y, min(span.y, next_first - 1u), range + 1u < lexeme.range_count);
        let reached = next_state(cursor.state, range_class(range));
        if is_live(reached, cursor.count + 1u) &&
           (allowance == UNBOUNDED ||
            (add_costs(bytes, text_cost(reached, cursor.count + 1u)) <= allowance &&
             is_spellable(vec2u(span.x, last), bytes))) {
            return true;
        }
        span.x = last + 1u;
    }
    return false;
}

// A prefix that cannot finish never recovers, so only the token's end needs the full test.
fn read_piece(before: Cursor, token: u32) -> Cursor {
    if !has_role(token, TOKEN_TEXT) {
        return Cursor();
    }
    let pieces = tables[PIECES_AT];
    let end = tables[tables[STARTS_AT] + token + 1u];
    var at = tables[tables[STARTS_AT] + token];
    at += u32(tables[DROPS_LEADING_SPACE] != 0u && before.tokens == 0u &&
              table_byte(pieces, at) == 0x20u);
    var cursor = before;
    for (; at < end && cursor.state != 0u; at++) {
        cursor = read_byte(cursor, table_byte(pieces, at));
    }
    cursor.state = select(0u, cursor.state, cursor.state != 0u && can_finish(cursor, UNBOUNDED));
    return cursor;
}

// ---- Either kind ----

fn read_operation(before: Cursor, token: u32) -> Cursor {
    let count = tables[row.root + STACK_COUNT];
    if token >= count || before.count < tables[row.root + STACK_TABLES + token] {
        return Cursor();
    }
    let change = bitcast<i32>(tables[row.root + STACK_TABLES + count + token]);
    let depth = i32(before.count);
    return Cursor(1u, u32(depth + clamp(change, -depth, 0x7FFFFFFF - depth)), 0u, before.tokens);
}

fn start_cursor() -> Cursor {
    if row.grammar != RESIDENT || tables[row.root] == RECORD_STACK_MACHINE {
        return Cursor(1u, 0u, 0u, 0u);
    }
    return Cursor(tables[row.root + LEXEME_DFA + DFA_START], 0u, 0u, 0u);
}

fn is_complete(cursor: Cursor) -> bool {
    if tables[row.root] == RECORD_STACK_MACHINE {
        let final_depth = tables[row.root + STACK_FINAL_DEPTH];
        return final_depth == UNBOUNDED || cursor.count == final_depth;
    }
    return cursor.pending == 0u && tables[lexeme.shortest + cursor.state] == 0u &&
           cursor.count >= lexeme.min_length;
}

// Where a token takes the row's resident grammar.
fn read_token(before: Cursor, token: u32) -> Cursor {
    var cursor = before;
    if has_role(token, TOKEN_EOS) {
        cursor.state = select(0u, cursor.state, is_complete(cursor));
    } else if tables[row.root] == RECORD_STACK_MACHINE {
        cursor = read_operation(before, token);
    } else {
        cursor = read_piece(before, token);
    }
    cursor.tokens++;
    return cursor;
}

var<workgroup> filled: array<atomic<u32>, FEW_LANES / 32u>;
var<workgroup> refused: atomic<u32>; // a token that only the budget forbids

// Makes the masks of resident grammars, with an invocation for each token.
@compute @workgroup_size(FEW_LANES)
fn fill(@builtin(global_invocation_id) place: vec3u, @builtin(local_invocation_index) lane: u32) {
    open_row(place.y);
    let token = place.x;
    let needed = row.grammar == RESIDENT && wants_token() && token < call.width;
    if lane % 32u == 0u {
        atomicStore(&filled[lane / 32u], 0u);
        atomicStore(&refused, 0u);
    }
    workgroupBarrier();
    var cursor = Cursor();
    if needed {
        cursor = read_token(load_cursor(row.at + CURSOR), token);
    }
    if cursor.state != 0u && fits_budget(cursor, token) {
        atomicOr(&filled[lane / 32u], 1u << (lane % 32u));
    } else if cursor.state != 0u {
        atomicStore(&refused, 1u);
    }
    workgroupBarrier();
    if needed && lane % 32u == 0u {
        set_field(call.mask_part + token / 32u, atomicLoad(&filled[lane / 32u]));
    }
    if needed && lane == 0u {
        set_field(call.refusal_part + token / FEW_LANES, atomicLoad(&refused));
    }
}

// Gathers whether the row's mask allows a token, and whether `fill` left one out for the budget.
// Every lane must make this call.
fn survey_mask(lane: u32) {
    let has_mask = wants_token() && row.grammar != NO_GRAMMAR;
    for (var word = lane; has_mask && word * 32u < call.width; word += LANES) {
        if grammar_word(word) != 0u {
            atomicStore(&reduced.grammar_allows, 1u);
            break;
        }
    }
    for (var part = lane; has_budget() && part * FEW_LANES < call.width; part += LANES) {
        atomicOr(&reduced.narrowed, field(call.refusal_part + part));
    }
    workgroupBarrier();
}

fn is_at_dead_end() -> bool {
    return wants_token() && row.grammar != NO_GRAMMAR && atomicLoad(&reduced.grammar_allows) == 0u;
}
