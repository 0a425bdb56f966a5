// A row's tokens, position and status: starting it, following drafts, committing a step, undoing
// tokens, and exchanging masks.

fn set_next_token(token: u32) {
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

// Puts the row at a token that it holds, or at -1.
fn rest_at(position: u32) {
    row.next = position;
    advance_position();
    let token = tokens[token_index(position % call.capacity)];
    set_next_token(select(call.pad_id, token, position < call.capacity));
}

// The input is a tks_wgsl_start, and a workgroup copies it to each slot.
@compute @workgroup_size(LANES)
fn start(@builtin(workgroup_id) place: vec3u, @builtin(local_invocation_index) lane: u32) {
    move_to_slot(call.first_row + place.y, place.x);
    let row_words = BIASES + 2u * input[START_ROW + BIAS_COUNT];
    let prompt_words = select(0u, input[START_PROMPT_WORDS], row.drafts == 0u);
    for (var word = lane; word < row_words; word += LANES) {
        set_field(word, input[START_ROW + word]);
    }
    for (var position = lane; position < prompt_words; position += LANES) {
        tokens[token_index(position)] = input[START_ROW + row_words + position];
    }
    storageBarrier();
    if lane != 0u || row.drafts > 0u {
        return;
    }
    open_grammar();
    store_cursor(row.at + CURSOR, start_cursor());
    if call.beams == 0u {
        rest_at(input[START_POSITION]);
        set_status(bitcast<i32>(input[START_STATUS]));
    } else if row.index == 0u {
        start_search();
    }
}

// Where a token takes the grammar from a slot. Only a resident one has a cursor that moves.
fn cursor_after(slot_at: u32, token: u32) -> Cursor {
    let cursor = load_cursor(slot_at + CURSOR);
    if row.grammar != RESIDENT {
        return cursor;
    }
    return read_token(cursor, token);
}

// A hosted row learns of its end from its next upload.
fn ends_row(token: u32) -> bool {
    if row.grammar == NO_GRAMMAR {
        return eos_index(token) < MAX_EOS;
    }
    return row.grammar == RESIDENT && has_role(token, TOKEN_EOS);
}

// Where the ring keeps the cursor from before the row's next token.
fn undo_entry() -> u32 {
    return row.at + call.undo_part + generated() % call.max_rollback * CURSOR_WORDS;
}

fn write_token(token: u32) {
    tokens[token_index(row.next)] = token;
    advance_position();
}

fn append(token: u32, after: Cursor) {
    if call.max_rollback > 0u {
        store_cursor(undo_entry(), load_cursor(row.at + CURSOR));
        set_field(UNDOABLE, min(field(UNDOABLE) + 1u, call.max_rollback));
    }
    store_cursor(row.at + CURSOR, after);
    write_token(token);
    row.next++;
    set_field(LENGTH, row.next);
    set_next_token(token);
}

// The step of a row that gets no token.
fn skip_step(status: i32) {
    if row.in_prompt {
        advance_position();
        set_next_token(tokens[token_index(row.next)]);
        return;
    }
    set_status(status);
    set_next_token(call.pad_id);
    if row.next >= field(LENGTH) && row.next < field(MAX_LENGTH) {
        write_token(call.pad_id);
    }
}

// Ends each row's step. A draft passes if it is the token that was chosen in its place.
@compute @workgroup_size(1)
fn commit(@builtin(workgroup_id) place: vec3u) {
    open_row(place.y * call.slots);
    let status = select(row.status, bitcast<i32>(field(OUTCOME)), wants_token());
    if row.in_prompt || status != RUNNING {
        skip_step(status);
        return;
    }
    var slot_at = row.at;
    for (var drafts = 1u; drafts < call.slots && row.next + 1u < field(MAX_LENGTH); drafts++) {
        let next_at = slot_at + call.slot_words;
        if state[next_at + SLOT_STATUS] != 0u || state[next_at + DRAFT] != state[slot_at + CHOICE] {
            break;
        }
        append(state[next_at + DRAFT], load_cursor(next_at + CURSOR));
        note_forcing(slot_at);
        slot_at = next_at;
        if state[slot_at + OUTCOME] != 0u {
            set_status(bitcast<i32>(state[slot_at + OUTCOME]));
            return;
        }
    }
    let token = state[slot_at + CHOICE];
    append(token, cursor_after(slot_at, token));
    note_forcing(slot_at);
    let ending = select(FINISHED, FORCED_BY_BUDGET, field(FORCED_SINCE) != 0u);
    set_status(select(RUNNING, ending, ends_row(token)));
}

// Prepares each row's next slot, so it runs once for each draft. One invocation for them all could
// pass a software driver's limit on loops.
@compute @workgroup_size(1)
fn follow_draft(@builtin(workgroup_id) place: vec3u) {
    move_to_slot(place.y, 0u);
    let followed = field(DRAFTS_FOLLOWED);
    set_field(DRAFTS_FOLLOWED, (followed + 1u) % (call.slots - 1u));
    let index = place.y * (call.slots - 1u) + followed;
    let draft =
        select(masks[call.masks_at + index], input[call.input_at + index], call.has_input != 0u);
    open_row(place.y * call.slots + followed);
    let before_at = row.at;
    move_to_slot(place.y, followed + 1u);
    var is_reached = wants_token() && draft < call.width && !ends_row(draft);
    if is_reached && row.grammar == HOSTED {
        let fault = bitcast<i32>(field(UPLOADED_FAULT));
        let is_uploaded = draft == field(UPLOADED_DRAFT);
        is_reached = is_uploaded && (fault == RUNNING || fault == ERROR_DEAD_END);
        if !is_uploaded {
            set_status(ERROR_ARGUMENT);
        }
    }
    if is_reached {
        let cursor = cursor_after(before_at, draft);
        store_cursor(row.at + CURSOR, cursor);
        is_reached = cursor.state != 0u && fits_budget(cursor, draft);
    }
    set_field(DRAFT, draft);
    set_field(LENGTH, row.next + 1u);
    set_field(SLOT_STATUS, bitcast<u32>(select(SLOT_OPEN, RUNNING, is_reached)));
}

// The input is the number of tokens that each row undoes.
@compute @workgroup_size(1)
fn rollback(@builtin(workgroup_id) place: vec3u) {
    move_to_slot(place.y, 0u);
    let count = input[call.input_at + row.index];
    let status = statuses[call.statuses_at + row.index];
    if count == 0u || status > RUNNING || status == EMPTY {
        return;
    }
    if count > field(UNDOABLE) {
        set_status(ERROR_ARGUMENT);
        return;
    }
    set_field(UNDOABLE, field(UNDOABLE) - count);
    set_field(LENGTH, field(LENGTH) - count);
    store_cursor(row.at + CURSOR, load_cursor(undo_entry()));
    set_field(FORCED_SINCE, select(field(FORCED_SINCE), 0u, field(FORCED_SINCE) > generated()));
    set_status(RUNNING);
    rest_at(field(LENGTH) - 1u);
}

// Puts the caller's tokens where `commit` finds those that `choose` chose.
@compute @workgroup_size(LANES)
fn accept(@builtin(workgroup_id) place: vec3u, @builtin(local_invocation_index) lane: u32) {
    open_row_together(place.y, lane);
    survey_mask(lane);
    var fault = select(RUNNING, ERROR_DEAD_END, is_at_dead_end());
    if lane == 0u && wants_token() {
        let stored = tokens[token_index(row.next)];
        let token = select(stored, input[call.input_at + row.index], call.has_input != 0u);
        if fault == RUNNING && token >= call.width {
            fault = ERROR_ARGUMENT;
        } else if fault == RUNNING && !grammar_allows(token) {
            fault = ERROR_REFUSED;
        }
        set_field(CHOICE, token);
        set_field(OUTCOME, u32(fault));
        set_field(NARROWED, atomicLoad(&reduced.narrowed));
    }
}

// Copies the grammar's mask to the caller. A dead end becomes the row's status here.
@compute @workgroup_size(LANES)
fn export_masks(@builtin(workgroup_id) place: vec3u, @builtin(local_invocation_index) lane: u32) {
    open_row_together(place.y, lane);
    survey_mask(lane);
    let status = select(row.status, ERROR_DEAD_END, is_at_dead_end());
    storageBarrier();
    let constrains = atomicLoad(&reduced.grammar_allows) != 0u;
    for (var word = lane; word < call.mask_words; word += LANES) {
        var bits = select(UNBOUNDED, 0u, constrains);
        if constrains && word * 32u < call.width {
            bits = grammar_word(word);
        }
        masks[call.masks_at + slot_number() * call.mask_stride + word] = bits;
    }
    if lane == 0u && row.drafts == 0u && status > RUNNING {
        set_status(status);
    }
}

// The input is a tks_mask_exchange, and a workgroup copies each slot's part. A dead end waits until
// the row needs its next token.
@compute @workgroup_size(LANES)
fn receive_masks(@builtin(workgroup_id) place: vec3u, @builtin(local_invocation_index) lane: u32) {
    move_to_slot(call.first_row, place.x);
    let words = call.group_part - call.mask_part;
    for (var word = lane; word < words; word += LANES) {
        set_field(call.mask_part + word, input[EXCHANGE_MASKS + row.drafts * words + word]);
    }
    if lane != 0u {
        return;
    }
    let drafts_at = EXCHANGE_MASKS + call.row_slots * words;
    let fault = bitcast<i32>(input[drafts_at + call.row_slots + row.drafts]);
    if row.drafts > 0u {
        set_field(UPLOADED_DRAFT, input[drafts_at + row.drafts - 1u]);
        set_field(UPLOADED_FAULT, bitcast<u32>(fault));
        return;
    }
    set_field(ACCEPTED, input[EXCHANGE_ACCEPTED]);
    if statuses[call.statuses_at + row.index] == RUNNING && fault != ERROR_DEAD_END {
        set_status(select(fault, bitcast<i32>(input[EXCHANGE_STATUS]), fault == SLOT_OPEN));
    }
}
