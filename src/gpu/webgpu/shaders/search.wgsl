// The second stage, with a workgroup for each row: top-k, top-p, min-p and the draw, with no sort.
//
// Each of them asks where a running sum of weights passes a goal, along tokens in order of rank or
// of id. A round adds the weights into 256 bins of that order, and narrows the range to one bin.
// A greedy row keeps only the tokens that tie with its top, and its draw has a goal of 0.

// Stages.
const CUT_TOP_K = 0u;
const CUT_TOP_P = 1u;
const DRAW_KEPT = 2u;
const DRAW_GROUP = 3u;
const DRAW_LOCAL = 4u;
const DONE = 5u;

// What a round runs over. A cut takes the first three in turn: the groups' largest keys give a
// floor that spares it most groups, the tokens' keys give the edge, and ids break the ties there.
const GROUP_KEYS = 0u;
const TOKEN_KEYS = 1u;
const TIED_IDS = 2u;
const TOKEN_IDS = 3u;
const GROUP_IDS = 4u;

const BINS = LANES;
const BLOCK = 16u;            // the bins that one lane adds up
const CLOSE_FLOOR = 0x10000u; // keys; a closer floor would not pay for its rounds
const GUESS_OCTAVES = 12u;

struct Search {
    stage: u32,
    order: u32,
    // The range that holds the answer: of ids, or of complemented keys.
    low: u32,
    high: u32,
    goal: Wide, // from `low` on
    has_goal: u32,
    // The last token that the cuts so far keep.
    edge_key: u32,
    edge_id: u32,
    least_key: u32, // the lowest that can matter
}

var<workgroup> search: Search;
var<workgroup> bins: array<WideSum, BINS>;
var<workgroup> bin_sums: array<Wide, BINS>;
var<workgroup> block_sums: array<Wide, BINS / BLOCK>;

struct Softmax {
    top: u32,
    mass: Wide,
    filter_scale: Scale,
    draw_scale: Scale,
    max_distance: u32,
}

var<private> softmax: Softmax;

// ---- A round, on every lane ----

fn bin_shift(s: Search) -> u32 {
    return max(32u - countLeadingZeros(s.high - s.low), 8u) - 8u;
}

// A lane's latest bin, and what it has yet to add there.
var<private> open_bin: u32;
var<private> open_weight: Wide;

fn flush_bin() {
    if any(open_weight != Wide()) {
        let old = atomicAdd(&bins[open_bin].low, open_weight.x);
        atomicAdd(&bins[open_bin].high, high_with_carry(old, open_weight));
    }
    open_weight = Wide();
}

fn add_to_bin(s: Search, place: u32, weight: Wide) {
    if place >= s.low && place <= s.high {
        let bin = (place - s.low) >> bin_shift(s);
        if bin != open_bin {
            flush_bin();
            open_bin = bin;
        }
        open_weight = wide_add(open_weight, weight);
    }
}

fn key_weight(stage: u32, key: u32, top_of_group: u32) -> Wide {
    var scale = softmax.draw_scale;
    if stage == CUT_TOP_P {
        scale = softmax.filter_scale;
    }
    let span = distance_of(key, select(softmax.top, top_of_group, stage == DRAW_LOCAL), scale);
    let weight = select(weight_of(span), wide(local_weight(span)), stage == DRAW_LOCAL);
    return select(weight, wide(1u), stage == CUT_TOP_K);
}

fn reaches_edge(key: u32, token: u32, edge_key: u32, edge_id: u32) -> bool {
    return key > edge_key || (key == edge_key && token <= edge_id);
}

// Min-p waits for the draw, since top-p measures the tokens that it would drop.
fn passes_min_p(s: Search, key: u32) -> bool {
    return s.stage != DRAW_KEPT ||
           distance_of(key, softmax.top, softmax.filter_scale) <= softmax.max_distance;
}

fn bin_groups(s: Search, lane: u32) {
    for (var group = lane; group < group_count(); group += LANES) {
        if s.order == GROUP_IDS {
            add_to_bin(s, group, group_mass(group, softmax.top));
        } else {
            add_to_bin(s, ~group_top(group), key_weight(s.stage, group_top(group), NO_KEY));
        }
    }
}

fn bin_tokens(s: Search, lane: u32) {
    let by_key = s.order == TOKEN_KEYS;
    let least = select(s.edge_key, ~s.high, by_key);
    let groups = select(vec2u(s.low, s.high) / GROUP, vec2u(0u, group_count() - 1u), by_key);
    for (var group = groups.x + lane / TEAM; group <= groups.y; group += LANES / TEAM) {
        let top = group_top(group);
        let end = select(0u, group_end(group * GROUP), top >= least && passes_min_p(s, top));
        for (var token = group * GROUP + lane % TEAM; token < end; token += TEAM) {
            let key = token_key(token);
            if reaches_edge(key, token, s.edge_key, s.edge_id) && passes_min_p(s, key) &&
               (s.order != TIED_IDS || key == s.edge_key) {
                add_to_bin(s, select(token, ~key, by_key), key_weight(s.stage, key, top));
            }
        }
    }
}

// Also empties the bins for the next round.
fn add_up_block(block: u32) {
    var total = Wide();
    for (var bin = block * BLOCK; bin < (block + 1u) * BLOCK; bin++) {
        let sum = Wide(atomicExchange(&bins[bin].low, 0u), atomicExchange(&bins[bin].high, 0u));
        bin_sums[bin] = sum;
        total = wide_add(total, sum);
    }
    block_sums[block] = total;
}

// ---- Between rounds, on one lane ----

// A key a little below all those within so many octaves of the top.
fn key_beyond(octave_count: u32, scale: Scale) -> u32 {
    var key = LOWEST_KEY;
    for (var stride = 1u << 31u; stride >= CLOSE_FLOOR; stride >>= 1u) {
        if softmax.top - key > stride &&
           distance_of(key + stride, softmax.top, scale) > (octave_count << 16u) {
            key += stride;
        }
    }
    return key;
}

// Tokens that weigh nothing cannot change a draw, however many of them tie.
fn least_key() -> u32 {
    if call.beams > 0u || !is_filtered() {
        return LOWEST_KEY;
    }
    let is_flatter = softmax.filter_scale.factor < softmax.draw_scale.factor;
    return key_beyond(WEIGHT_BITS + 1u, scale_field(select(DRAW_SCALE, FILTER_SCALE, is_flatter)));
}

// Where the groups' tops alone fall short of top-p's goal, it guesses that the edge lies above the
// weight at which 2^GUESS_OCTAVES tokens would outweigh all that it drops.
fn guess_edge() {
    let dropped = wide_subtract(softmax.mass, search.goal);
    let bits = wide_log2(dropped) >> 24u;
    let octave_count = max(WEIGHT_BITS + GUESS_OCTAVES, bits) - bits;
    search.edge_key = max(search.edge_key, key_beyond(octave_count, softmax.filter_scale));
}

fn begin_order(order: u32) {
    let by_key = order <= TOKEN_KEYS;
    let count = select(call.width, group_count(), order == GROUP_IDS);
    search.order = order;
    search.low = select(0u, ~softmax.top, by_key);
    search.high = select(count - 1u, ~search.edge_key, by_key);
    search.has_goal = u32(order == TIED_IDS);
}

// Begins the first stage from `least` on that the row's settings need.
fn begin_stage(least: u32) {
    var stage = least;
    stage += u32(stage == CUT_TOP_K && top_k() == 0u);
    stage += u32(stage == CUT_TOP_P && field(TOP_P) == 0u);
    var order = select(GROUP_IDS, TOKEN_IDS, is_filtered());
    if stage < DRAW_KEPT {
        let wants_floor = group_count() > LANES / TEAM && (stage == CUT_TOP_K || top_k() == 0u);
        order = select(TOKEN_KEYS, GROUP_KEYS, wants_floor);
    } else {
        stage = select(select(DRAW_GROUP, DRAW_KEPT, is_filtered()), DONE, call.beams > 0u);
    }
    search.stage = stage;
    begin_order(order);
}

fn first_goal(total: Wide) -> Wide {
    if search.stage == CUT_TOP_K {
        return wide(top_k() - 1u);
    }
    if search.stage == CUT_TOP_P {
        let mass = select(softmax.mass, total, top_k() > 0u);
        return wide_subtract(share_of(mass, field(TOP_P)), wide(1u));
    }
    if is_greedy() {
        return Wide();
    }
    let random = random_at(wide_field(SEED), wide_add(wide_field(FIRST_STEP), wide(generated())));
    let within_group = wide(local_target(total.x, random));
    return select(target_of(total, random), within_group, search.stage == DRAW_LOCAL);
}

// Narrows the range to the bin in which the sum passes the goal, and returns by how much it does.
fn enter_bin() -> Wide {
    var goal = search.goal;
    var block = 0u;
    for (; !wide_less(goal, block_sums[block]); block++) {
        goal = wide_subtract(goal, block_sums[block]);
    }
    var bin = block * BLOCK;
    for (; !wide_less(goal, bin_sums[bin]); bin++) {
        goal = wide_subtract(goal, bin_sums[bin]);
    }
    let shift = bin_shift(search);
    search.goal = goal;
    search.low += bin << shift;
    search.high = search.low + min(search.high - search.low, (1u << shift) - 1u);
    return wide_subtract(bin_sums[bin], goal);
}

// Drops the keys below the range.
fn raise_edge() {
    if ~search.high > search.edge_key {
        search.edge_key = ~search.high;
        search.edge_id = UNBOUNDED;
    }
}

// Returns whether the cut is made. `left` is what the range weighs beyond the goal.
fn narrow_cut(left: Wide) -> bool {
    let single = search.low == search.high;
    if search.order == TIED_IDS {
        search.edge_id = min(search.edge_id, search.high);
        return single;
    }
    raise_edge();
    if search.order == GROUP_KEYS {
        if search.high - search.low < CLOSE_FLOOR {
            begin_order(TOKEN_KEYS);
        }
        return false;
    }
    // Where all weigh alike and the goal lies in the last token, the whole range stays.
    let alike = single || search.stage == CUT_TOP_K;
    let whole = alike && !wide_less(key_weight(search.stage, ~search.low, NO_KEY), left);
    if single && !whole {
        begin_order(TIED_IDS);
    }
    return whole;
}

fn narrow_draw() {
    if search.low == search.high && search.stage == DRAW_GROUP {
        let first = search.low * GROUP;
        search.stage = DRAW_LOCAL;
        begin_order(TOKEN_IDS);
        search.low = first;
        search.high = group_end(first) - 1u;
    } else if search.low == search.high {
        search.stage = DONE;
    }
}

fn end_round() {
    var total = Wide();
    for (var block = 0u; block < BINS / BLOCK; block++) {
        total = wide_add(total, block_sums[block]);
    }
    if search.has_goal == 0u {
        search.goal = first_goal(total);
        search.has_goal = 1u;
    }
    // Only a cut can fall short of its goal, and it then drops nothing.
    let falls_short = !wide_less(search.goal, total);
    let is_plain_top_p = search.stage == CUT_TOP_P && top_k() == 0u;
    if falls_short && is_plain_top_p && search.edge_key > search.least_key {
        search.edge_key = search.least_key; // the guess was too high
        begin_order(TOKEN_KEYS);
    } else if falls_short && search.order == GROUP_KEYS {
        if is_plain_top_p {
            guess_edge();
        }
        begin_order(TOKEN_KEYS);
    } else if falls_short {
        begin_stage(search.stage + 1u);
    } else if search.stage >= DRAW_KEPT {
        enter_bin();
        narrow_draw();
    } else if narrow_cut(enter_bin()) {
        begin_stage(search.stage + 1u);
    }
}

// ---- The kernel ----

@compute @workgroup_size(LANES)
fn choose(@builtin(workgroup_id) place: vec3u, @builtin(local_invocation_index) lane: u32) {
    open_row_together(place.y, lane);
    survey_mask(lane);
    release_eos(lane);
    let top = row_top(lane);
    softmax = Softmax(top, Wide(), scale_field(FILTER_SCALE), scale_field(DRAW_SCALE),
                      field(MAX_DISTANCE));
    softmax.mass = row_mass(lane, top);
    atomicStore(&bins[lane].low, 0u);
    atomicStore(&bins[lane].high, 0u);
    if lane == 0u {
        search.least_key = least_key();
        search.edge_key = select(search.least_key, top, is_greedy());
        search.edge_id = UNBOUNDED;
        begin_stage(select(CUT_TOP_K, DRAW_KEPT, is_greedy()));
        if !wants_token() || top == NO_KEY {
            search.stage = DONE;
        }
    }
    loop {
        let s = workgroupUniformLoad(&search);
        if s.stage == DONE {
            break;
        }
        if s.order == GROUP_KEYS || s.order == GROUP_IDS {
            bin_groups(s, lane);
        } else {
            bin_tokens(s, lane);
        }
        flush_bin();
        workgroupBarrier();
        if lane < BINS / BLOCK {
            add_up_block(lane);
        }
        workgroupBarrier();
        if lane == 0u {
            end_round();
        }
    }
    if call.beams > 0u {
        make_offers(lane);
    }
    if lane == 0u {
        let fault = select(ERROR_NO_CHOICE, ERROR_DEAD_END, is_at_dead_end());
        set_field(OUTCOME, u32(select(RUNNING, fault, top == NO_KEY)));
        set_field(CHOICE, search.low);
        set_field(NARROWED, atomicLoad(&reduced.narrowed));
    }
}
