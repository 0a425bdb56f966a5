// A row's tokens, position and status: starting it, committing a step, and handing out its mask.

fn feed(token: u32) {
    if call.has_next_tokens != 0u {
        next_tokens[call.next_tokens_at + row.index] = token;
    }
}

fn set_status(status: i32) {
    statuses[call.statuses_at + row.index] = status;
}

fn advance_position() {
    positions[call.positions_at + row.index] = bitcast<i32>(row.next);
}

// The input of `start`: these words, the row's fields and biases, then its prompt.
const START_POSITION = 0u;
const START_STATUS = 1u;
const START_ROW_WORDS = 2u;
const START_PROMPT_WORDS = 3u;
const START_HEAD = 4u;

@compute @workgroup_size(LANES)
fn start(@builtin(workgroup_id) place: vec3u, @builtin(local_invocation_index) lane: u32) {
    row.index = call.first_row + place.y;
    row.at = row.index * call.row_words;
    let row_words = logits[START_ROW_WORDS];
    for (var word = lane; word < row_words; word += LANES) {
        set_field(word, logits[START_HEAD + word]);
    }
    for (var position = lane; position < logits[START_PROMPT_WORDS]; position += LANES) {
        tokens[token_slot(position)] = logits[START_HEAD + row_words + position];
    }
    storageBarrier();
    if lane == 0u {
        row.grammar = field(GRAMMAR);
        row.next = logits[START_POSITION];
        store_cursor(row.at + CURSOR, start_cursor());
        advance_position();
        set_status(bitcast<i32>(logits[START_STATUS]));
        feed(select(call.pad_id, tokens[token_slot(row.next % call.capacity)],
                    row.next < call.capacity));
    }
}

// Advances the grammar, and returns the row's status after the token.
fn take_token(token: u32) -> i32 {
    if token >= call.width {
        return ERROR_ARGUMENT;
    }
    if row.grammar == NO_GRAMMAR {
        return select(RUNNING, FINISHED, eos_index(token) < MAX_EOS);
    }
    if row.grammar == UPLOADED {
        return select(ERROR_REFUSED, RUNNING, has_bit(grammar_word(token / 32u), token));
    }
    let cursor = read_token(load_cursor(row.at + CURSOR), token);
    if cursor.state == 0u {
        return ERROR_REFUSED;
    }
    store_cursor(row.at + CURSOR, cursor);
    return select(RUNNING, FINISHED, has_role(token, ROLE_EOS));
}

// Ends the row's step with this token, unless `fault` says that there is none.
fn take_turn(token: u32, fault: i32) {
    if row.in_prompt {
        advance_position();
        feed(tokens[token_slot(row.next)]);
        return;
    }
    var status = select(row.status, fault, wants_token());
    var written = call.pad_id;
    if status == RUNNING {
        status = take_token(token);
        if status <= RUNNING {
            written = token;
            set_field(LENGTH, row.next + 1u);
        }
    }
    set_status(status);
    feed(written);
    if wants_token() || (row.next >= field(LENGTH) && row.next < field(MAX_LENGTH)) {
        tokens[token_slot(row.next)] = written;
        advance_position();
    }
}

@compute @workgroup_size(FEW_LANES)
fn commit(@builtin(global_invocation_id) place: vec3u) {
    if place.x < call.rows {
        open_row(place.x);
        take_turn(field(CHOICE), bitcast<i32>(field(OUTCOME)));
    }
}

// Whether the row needs a token, and its grammar's mask has none. Every lane must make this call.
fn is_at_dead_end(lane: u32) -> bool {
    let has_mask = wants_token() && row.grammar != NO_GRAMMAR;
    if has_mask && share_allows_any(lane) {
        atomicStore(&found.grammar_allows, 1u);
    }
    workgroupBarrier();
    return has_mask && atomicLoad(&found.grammar_allows) == 0u;
}

// Puts the caller's tokens where `commit` finds a search's.
@compute @workgroup_size(LANES)
fn accept(@builtin(workgroup_id) place: vec3u, @builtin(local_invocation_index) lane: u32) {
    open_row_together(place.y, lane);
    let fault = select(RUNNING, ERROR_DEAD_END, is_at_dead_end(lane));
    if lane == 0u && wants_token() {
        var token = tokens[token_slot(row.next)];
        if call.has_input != 0u {
            token = logits[call.logits_at + row.index];
        }
        set_field(CHOICE, token);
        set_field(OUTCOME, u32(fault));
    }
}

// Copies the grammar's mask to the caller. A dead end becomes the row's status here.
@compute @workgroup_size(LANES)
fn hand_out(@builtin(workgroup_id) place: vec3u, @builtin(local_invocation_index) lane: u32) {
    open_row_together(place.y, lane);
    let status = select(row.status, ERROR_DEAD_END, is_at_dead_end(lane));
    storageBarrier();
    let constrains = atomicLoad(&found.grammar_allows) != 0u;
    for (var word = lane; word < call.mask_words; word += LANES) {
        var bits = select(UNBOUNDED, 0u, constrains);
        if constrains && word * 32u < call.width {
            bits = grammar_word(word);
        }
        masks[call.masks_at + row.index * call.mask_stride + word] = bits;
    }
    if lane == 0u && status > RUNNING {
        set_status(status);
    }
}

// Takes a mask from the host. The input is a status, the count of tokens that it follows, and it.
@compute @workgroup_size(LANES)
fn receive(@builtin(local_invocation_index) lane: u32) {
    row.index = call.first_row;
    row.at = row.index * call.row_words;
    for (var word = lane; call.mask_part + word < call.group_part; word += LANES) {
        set_field(call.mask_part + word, logits[1u + word]);
    }
    if lane == 0u && statuses[call.statuses_at + row.index] == RUNNING {
        set_status(bitcast<i32>(logits[0]));
    }
}
