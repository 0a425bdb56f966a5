// Bias, bans and penalties. A row that has any is first written out as keys, a chunk at a time.

const CHUNK = EDIT_TOKENS;
const SEEN = 0x80000000u;

var<workgroup> occurrences: array<atomic<u32>, CHUNK>; // SEEN | those that frequency counts
var<workgroup> first_biases: array<u32, CHUNK>;        // from 1

fn biased_token(index: u32) -> u32 {
    return field(BIASES + 2u * index);
}

fn count_history(first: u32, lane: u32) {
    let window = field(PENALTY_WINDOW);
    let oldest = select(row.next - min(window, row.next), 0u, window == 0u);
    let counted = select(field(PROMPT_LENGTH), 0u, field(COUNT_PROMPT) != 0u);
    for (var position = oldest + lane; position < row.next; position += LANES) {
        let slot = token_at(position) - first;
        if slot < CHUNK {
            atomicAdd(&occurrences[slot], u32(position >= counted));
            atomicOr(&occurrences[slot], SEEN);
        }
    }
}

fn find_biases(first: u32, lane: u32) {
    for (var index = lane; index < field(BIAS_COUNT); index += LANES) {
        let token = biased_token(index);
        if token - first < CHUNK && (index == 0u || biased_token(index - 1u) != token) {
            first_biases[token - first] = index + 1u;
        }
    }
}

fn edited_key(token: u32) -> u32 {
    var logit = masked_logit(token);
    for (var index = first_biases[token % CHUNK] - 1u;
         index < field(BIAS_COUNT) && biased_token(index) == token; index++) {
        logit = add_bias(logit, field(BIASES + 2u * index + 1u));
    }
    let seen = atomicLoad(&occurrences[token % CHUNK]);
    if seen != 0u {
        let penalties = penalties_of(vec4u(wide_field(PENALTIES), wide_field(PENALTIES + 2u)));
        logit = penalize(logit, seen & ~SEEN, penalties);
    }
    if holds_back_eos() && eos_index(token) < MAX_EOS {
        set_field(HELD_KEYS + eos_index(token), key_of(logit));
        return NO_KEY;
    }
    return key_of(logit);
}

@compute @workgroup_size(LANES)
fn edit(@builtin(workgroup_id) place: vec3u, @builtin(local_invocation_index) lane: u32) {
    open_row(place.y);
    let first = place.x * CHUNK;
    let needed = row.edited && wants_token();
    for (var slot = lane; slot < CHUNK; slot += LANES) {
        atomicStore(&occurrences[slot], 0u);
        first_biases[slot] = 0u;
    }
    workgroupBarrier();
    if needed {
        find_biases(first, lane);
        if field(PENALIZES) != 0u {
            count_history(first, lane);
        }
    }
    workgroupBarrier();
    let end = select(0u, min(first + CHUNK, call.width), needed);
    for (var token = first + lane; token < end; token += LANES) {
        set_field(call.key_part + token, edited_key(token));
    }
}

// Puts the held keys back into a scanned row that has nothing else to choose. Every lane must make
// this call.
fn release_eos(lane: u32) {
    let needed = row_top(lane) == NO_KEY && wants_token() && holds_back_eos();
    if needed && lane < MAX_EOS && field(HELD_KEYS + lane) != NO_KEY {
        set_field(call.key_part + field(EOS_IDS + lane), field(HELD_KEYS + lane));
    }
    storageBarrier();
    for (var group = lane; needed && group < group_count(); group += LANES) {
        let top = share_top(group * GROUP, 1u);
        store_group(group, top, share_sum(group * GROUP, 1u, top));
    }
    storageBarrier();
}
