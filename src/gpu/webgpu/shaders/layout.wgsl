// The bindings that every shader shares, and reading a row. The struct Call, and the constants that
// no file here defines, are made from the C layout: see ../layout.h and ../source.c.

// The caller's buffers are all writable here, so that they can be parts of one buffer. `input` is
// the logits, or else what the call takes. A call with both has its drafts in `masks`. In beam
// search, `tokens` is the search's record, and `positions` the beams' parents.
@group(0) @binding(0) var<uniform> call: Call;
@group(0) @binding(BIND_input) var<storage, read_write> input: array<u32>;
@group(0) @binding(BIND_masks) var<storage, read_write> masks: array<u32>;
@group(0) @binding(BIND_tokens) var<storage, read_write> tokens: array<u32>;
@group(0) @binding(BIND_positions) var<storage, read_write> positions: array<i32>;
@group(0) @binding(BIND_statuses) var<storage, read_write> statuses: array<i32>;
@group(0) @binding(BIND_next_tokens) var<storage, read_write> next_tokens: array<u32>;
@group(0) @binding(BIND_state) var<storage, read_write> state: array<u32>;
@group(0) @binding(BIND_tables) var<storage, read> tables: array<u32>;

// The row that this invocation works on, and how it stands before the step, after some drafts.
struct Row {
    index: u32,
    drafts: u32,
    at: u32, // of that slot
    grammar: u32, // its kind
    root: u32,    // a resident grammar's record, in `tables`
    edited: bool,
    next: u32, // the position + 1
    status: i32,
    in_prompt: bool,
}

var<private> row: Row;

fn move_to_slot(index: u32, drafts: u32) {
    row.index = index;
    row.drafts = drafts;
    row.at = (index * call.row_slots + drafts) * call.slot_words;
}

// Slots are numbered as the caller's logits and masks are.
fn slot_number() -> u32 {
    return row.index * call.slots + row.drafts;
}

fn open_row(slot: u32) {
    let index = slot / call.slots;
    move_to_slot(index, slot % call.slots);
    open_grammar();
    row.edited = (field(PENALIZES) | field(BIAS_COUNT)) != 0u || holds_back_eos();
    if call.beams > 0u {
        row.status = select(EMPTY, search_status(), index < record(LIVE_COUNT));
        return;
    }
    row.in_prompt = false;
    if row.drafts > 0u {
        row.next = field(LENGTH);
        row.status = bitcast<i32>(field(SLOT_STATUS));
        return;
    }
    row.next = bitcast<u32>(positions[call.positions_at + index]) + 1u;
    row.status = statuses[call.statuses_at + index];
    if row.status != RUNNING {
        return;
    }
    let mask_is_stale = row.grammar == HOSTED && field(ACCEPTED) != generated();
    if row.next < field(PROMPT_LENGTH) && generated() == 0u {
        row.in_prompt = true;
    } else if row.next != field(LENGTH) || mask_is_stale {
        row.status = ERROR_ARGUMENT;
    } else if row.next >= field(MAX_LENGTH) {
        row.status = FULL;
    }
}

struct WideSum {
    low: atomic<u32>,
    high: atomic<u32>,
}

// What the lanes of a workgroup with a row to itself compute together.
struct Reductions {
    top: atomic<u32>,
    mass: WideSum,
    grammar_allows: atomic<u32>,
    narrowed: atomic<u32>,
    kept_count: atomic<u32>,
}

var<workgroup> reduced: Reductions;

// Every lane must make this call. Kernels clear the workgroup memory that they rely on, since
// wgpu-native does not, though WGSL promises it.
fn open_row_together(slot: u32, lane: u32) {
    open_row(slot);
    if lane == 0u {
        atomicStore(&reduced.top, NO_KEY);
        atomicStore(&reduced.mass.low, 0u);
        atomicStore(&reduced.mass.high, 0u);
        atomicStore(&reduced.grammar_allows, 0u);
        atomicStore(&reduced.narrowed, 0u);
        atomicStore(&reduced.kept_count, 0u);
    }
    workgroupBarrier();
}

fn field(offset: u32) -> u32 {
    return state[row.at + offset];
}

fn wide_field(offset: u32) -> Wide {
    return Wide(field(offset), field(offset + 1u));
}

fn scale_field(offset: u32) -> Scale {
    return Scale(bitcast<f32>(field(offset)), bitcast<f32>(field(offset + 1u)));
}

fn penalties_of(words: vec4u) -> Penalties {
    let values = bitcast<vec4f>(words);
    return Penalties(values.x, values.y, values.z, values.w);
}

fn set_field(offset: u32, value: u32) {
    state[row.at + offset] = value;
}

fn wants_token() -> bool {
    return row.status == RUNNING && !row.in_prompt;
}

fn generated() -> u32 {
    return field(LENGTH) - field(PROMPT_LENGTH);
}

fn holds_back_eos() -> bool {
    return generated() < field(MIN_TOKENS);
}

// The token's place among the row's EOS ids, or MAX_EOS.
fn eos_index(token: u32) -> u32 {
    for (var index = 0u; index < field(EOS_COUNT); index++) {
        if field(EOS_IDS + index) == token {
            return index;
        }
    }
    return MAX_EOS;
}

fn token_index(position: u32) -> u32 {
    return call.tokens_at + row.index * call.capacity + position;
}

// A token before the slot: from the caller's buffer, or a draft.
fn token_at(position: u32) -> u32 {
    let back = row.next - 1u - position;
    if back < row.drafts {
        return state[row.at - back * call.slot_words + DRAFT];
    }
    return tokens[token_index(position)];
}

fn group_count() -> u32 {
    return (call.width + GROUP - 1u) / GROUP;
}

fn group_top(group: u32) -> u32 {
    return field(call.group_part + 2u * group);
}

fn group_sum(group: u32) -> u32 {
    return field(call.group_part + 2u * group + 1u);
}

fn grammar_word(word: u32) -> u32 {
    return field(call.mask_part + word);
}

fn grammar_allows(token: u32) -> bool {
    return row.grammar == NO_GRAMMAR || has_bit(grammar_word(token / 32u), token);
}

fn caller_allows(index: u32, token: u32) -> bool {
    if token / 32u >= call.mask_words {
        return call.has_masks == 0u;
    }
    return has_bit(masks[call.masks_at + index * call.mask_stride + token / 32u], token);
}

fn has_bit(word: u32, token: u32) -> bool {
    return ((word >> (token % 32u)) & 1u) != 0u;
}

// As the bits of an f32.
fn raw_logit(token: u32) -> u32 {
    let element = call.input_at + slot_number() * call.stride + token;
    let word = input[select(element / 2u, element, call.dtype == DTYPE_F32)];
    let code = (word >> (16u * (element % 2u))) & 0xFFFFu;
    return select(select(code << 16u, widen_f16(code), call.dtype == DTYPE_F16), word, call.dtype == DTYPE_F32);
}

fn masked_logit(token: u32) -> u32 {
    if caller_allows(row.index, token) && grammar_allows(token) {
        return raw_logit(token);
    }
    return MINUS_INFINITY;
}

// For a token inside the width.
fn token_key(token: u32) -> u32 {
    if row.edited {
        return field(call.key_part + token);
    }
    return key_of(masked_logit(token));
}
