// The bindings that every kernel shares, and how rows lie in them. call.h is the host's side.

struct Call {
    // Where the caller's data start in their bindings: in elements for logits, else in words.
    logits_at: u32,
    masks_at: u32,
    tokens_at: u32,
    positions_at: u32,
    statuses_at: u32,
    next_tokens_at: u32,

    first_row: u32,
    rows: u32,
    width: u32,
    dtype: u32,
    stride: u32,
    has_input: u32,
    has_masks: u32,
    mask_words: u32,
    mask_stride: u32,
    forbidden: u32, // in the bits of the dtype
    additive: u32,
    capacity: u32,
    pad_id: u32,
    has_next_tokens: u32,

    // A row of `state` is its fields and its biases, then these parts.
    row_words: u32,
    mask_part: u32,  // the count of tokens that an uploaded mask follows, then the grammar's mask
    group_part: u32, // for each group, its largest key and the sum of its local weights
    key_part: u32,   // the keys of an edited row, or a beam's offers

    beams: u32, // 0 outside beam search
    n_best: u32,
    max_tokens: u32,
    length_exponent: i32,
    early_stopping: u32,
}

// The caller's buffers are all writable here, so that they can be parts of one buffer.
@group(0) @binding(0) var<uniform> call: Call;
@group(0) @binding(1) var<storage, read_write> logits: array<u32>; // or the call's other input
@group(0) @binding(2) var<storage, read_write> masks: array<u32>;
@group(0) @binding(3) var<storage, read_write> tokens: array<u32>; // or a beam search's record
@group(0) @binding(4) var<storage, read_write> positions: array<i32>; // or the beams' parents
@group(0) @binding(5) var<storage, read_write> statuses: array<i32>;
@group(0) @binding(6) var<storage, read_write> next_tokens: array<u32>;
@group(0) @binding(7) var<storage, read_write> state: array<u32>;
@group(0) @binding(8) var<storage, read> tables: array<u32>;

const LANES = 256u; // in a workgroup that has a row to itself
const FEW_LANES = 64u;

const F32 = 0u;
const F16 = 1u;

// Statuses, as in toksieve.h and device.h.
const RUNNING = 0;
const FINISHED = -1;
const FULL = -2;
const EMPTY = -3;
const ERROR_ARGUMENT = 1;
const ERROR_REFUSED = 9;
const ERROR_DEAD_END = 10;
const ERROR_NO_CHOICE = 11;

// A row's fields. First come its settings, as tks_row_settings has them.
const SEED = 0u; // two words
const GREEDY = 2u;
const FILTER_SCALE = 3u; // two words
const DRAW_SCALE = 5u;   // two words
const TOP_K = 7u;
const TOP_P = 8u;
const MAX_DISTANCE = 9u;
const PENALTIES = 10u; // four words
const PROMPT_LENGTH = 14u;
const MAX_LENGTH = 15u;
const MIN_TOKENS = 16u;
const FIRST_STEP = 18u; // two words
const PENALIZES = 20u;
const PENALTY_WINDOW = 21u;
const COUNT_PROMPT = 22u;
const BIAS_COUNT = 23u;
const EOS_COUNT = 24u;
const EOS_IDS = 25u; // MAX_EOS words
const GRAMMAR = 42u;
const LENGTH = 43u; // of the prompt and the output, without padding
const CURSOR = 44u; // four words
// What the search leaves: a token and a status, or for a beam the last token and key that it keeps.
const CHOICE = 48u;
const OUTCOME = 49u;
const SPARE = 50u;  // MAX_EOS words: the keys that min_tokens holds back, or a beam's own fields
const BIASES = 66u; // pairs of a token and its bias, by rising token

const MAX_EOS = 16u;

// What GRAMMAR holds, unless it is the word of `tables` that points to a resident one.
const NO_GRAMMAR = 0u;
const UPLOADED = 1u;

// The row that this invocation works on, and how it stands before the step.
struct Row {
    index: u32,
    at: u32,
    grammar: u32,
    edited: bool,
    next: u32, // the position + 1
    status: i32,
    in_prompt: bool,
}

var<private> row: Row;

fn open_row(index: u32) {
    row.index = index;
    row.at = index * call.row_words;
    row.grammar = field(GRAMMAR);
    row.edited = (field(PENALIZES) | field(BIAS_COUNT)) != 0u || holds_back_eos();
    if call.beams > 0u {
        row.status = select(EMPTY, search_status(), index < record(LIVE_COUNT));
        return;
    }
    row.next = bitcast<u32>(positions[call.positions_at + index]) + 1u;
    row.status = statuses[call.statuses_at + index];
    if row.status != RUNNING {
        return;
    }
    let mask_is_stale = row.grammar == UPLOADED && field(call.mask_part) != generated();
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

// What the lanes of a workgroup with a row to itself find out together.
struct Findings {
    top: atomic<u32>,
    mass: WideSum,
    best_id: atomic<u32>, // complemented
    grammar_allows: atomic<u32>,
    kept_count: atomic<u32>,
}

var<workgroup> found: Findings;

// Every lane must make this call. Kernels clear the workgroup memory that they rely on, since
// wgpu-native does not, though WGSL promises it.
fn open_row_together(index: u32, lane: u32) {
    open_row(index);
    if lane == 0u {
        atomicStore(&found.top, NO_KEY);
        atomicStore(&found.mass.low, 0u);
        atomicStore(&found.mass.high, 0u);
        atomicStore(&found.best_id, 0u);
        atomicStore(&found.grammar_allows, 0u);
        atomicStore(&found.kept_count, 0u);
    }
    workgroupBarrier();
}

fn field(offset: u32) -> u32 {
    return state[row.at + offset];
}

fn wide_field(offset: u32) -> Wide {
    return Wide(field(offset), field(offset + 1u));
}

fn float_field(offset: u32) -> f32 {
    return bitcast<f32>(field(offset));
}

fn scale_field(offset: u32) -> Scale {
    return Scale(float_field(offset), float_field(offset + 1u));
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

fn token_slot(position: u32) -> u32 {
    return call.tokens_at + row.index * call.capacity + position;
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
    return field(call.mask_part + 1u + word);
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
    let element = call.logits_at + row.index * call.stride + token;
    let word = logits[select(element / 2u, element, call.dtype == F32)];
    let code = (word >> (16u * (element % 2u))) & 0xFFFFu;
    return select(select(code << 16u, widen_f16(code), call.dtype == F16), word, call.dtype == F32);
}

fn masked_logit(token: u32) -> u32 {
    if caller_allows(row.index, token) &&
       (row.grammar == NO_GRAMMAR || has_bit(grammar_word(token / 32u), token)) {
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
