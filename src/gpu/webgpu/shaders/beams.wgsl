// Beam search, in the order and the arithmetic of src/decode/beam_score.h. Each beam is a row,
// whose top-k is the number of tokens that it may offer. The record is that of ../../layout.h.

const MAX_BEAMS = LANES;
const ENDS = 0x80000000u; // marks an offered token that is EOS

struct Score {
    penalized: Wide, // signed, with its sign bit flipped
    cost: Wide,
}

struct Hypothesis {
    token: u32,
    parent: u32,
    length: u32,
    score: Score,
}

fn record(offset: u32) -> u32 {
    return tokens[call.tokens_at + offset];
}

fn set_record(offset: u32, value: u32) {
    tokens[call.tokens_at + offset] = value;
}

fn search_status() -> i32 {
    return bitcast<i32>(record(SEARCH_STATUS));
}

fn record_pair(offset: u32) -> vec2u {
    return vec2u(record(offset), record(offset + 1u));
}

fn set_record_pair(offset: u32, pair: vec2u) {
    set_record(offset, pair.x);
    set_record(offset + 1u, pair.y);
}

fn load_hypothesis(index: u32) -> Hypothesis {
    let at = HYPOTHESES + index * HYPOTHESIS_WORDS;
    let link = record_pair(at + HYPOTHESIS_LINK);
    let score = Score(record_pair(at + HYPOTHESIS_PENALIZED), record_pair(at + HYPOTHESIS_COST));
    return Hypothesis(link.x, link.y, record(at + HYPOTHESIS_LENGTH), score);
}

fn store_hypothesis(index: u32, beam: Hypothesis) {
    let at = HYPOTHESES + index * HYPOTHESIS_WORDS;
    set_record_pair(at + HYPOTHESIS_LINK, vec2u(beam.token, beam.parent));
    set_record(at + HYPOTHESIS_LENGTH, beam.length);
    set_record_pair(at + HYPOTHESIS_PENALIZED, beam.score.penalized);
    set_record_pair(at + HYPOTHESIS_COST, beam.score.cost);
}

fn score_of(cost: Wide, token_count: u32) -> Score {
    let exponent = bitcast<i32>(call.length_exponent);
    let logarithm = wide_log2(cost);
    let base = Wide(logarithm << 24u, (logarithm >> 8u) | SIGN_BIT);
    let penalty = wide_product(wide_log2(wide(token_count)), u32(abs(exponent)));
    let penalized = select(wide_subtract(base, penalty), wide_add(base, penalty), exponent < 0);
    return Score(select(penalized, Wide(), all(cost == Wide())), cost);
}

fn beats(a: Score, b: Score) -> bool {
    return select(wide_less(a.penalized, b.penalized), wide_less(a.cost, b.cost),
                  all(a.penalized == b.penalized));
}

fn start_search() {
    set_record(SEARCH_STATUS, 0u);
    set_record(SEARCH_LENGTH, 0u);
    set_record(LIVE_COUNT, 1u);
    set_record(FINISHED_COUNT, 0u);
    store_hypothesis(0u, Hypothesis());
}

// ---- Each beam's offers: its best tokens in order of rank, with their surprises ----

@compute @workgroup_size(LANES)
fn normalize_beam(@builtin(workgroup_id) place: vec3u,
                  @builtin(local_invocation_index) lane: u32) {
    open_row_together(place.y, lane);
    let top = row_top(lane);
    let mass = row_mass(lane, top);
    if lane == 0u {
        set_field(SOFTMAX_TOP, top);
        set_field(TOP_SURPRISE, top_surprise(mass));
    }
}

var<workgroup> kept: array<vec2u, MAX_BEAMS + MAX_EOS>; // tokens and their keys

// Offers the tokens that `choose` has kept. Every lane must make this call.
fn make_offers(lane: u32) {
    let groups = select(0u, group_count(), wants_token() && softmax.top != NO_KEY);
    for (var group = lane / TEAM; group < groups; group += LANES / TEAM) {
        let end = select(0u, group_end(group * GROUP), group_top(group) >= search.edge_key);
        for (var token = group * GROUP + lane % TEAM; token < end; token += TEAM) {
            let key = token_key(token);
            if reaches_edge(key, token, search.edge_key, search.edge_id) {
                kept[atomicAdd(&reduced.kept_count, 1u)] = vec2u(token, key);
            }
        }
    }
    workgroupBarrier();
    let count = atomicLoad(&reduced.kept_count);
    for (var index = lane; index < count; index += LANES) {
        let own = kept[index];
        var reaching = 0u;
        for (var other = 0u; other < count; other++) {
            reaching += u32(reaches_edge(kept[other].y, kept[other].x, own.y, own.x));
        }
        let at = call.key_part + 2u * (reaching - 1u);
        let span = distance_of(own.y, field(SOFTMAX_TOP), scale_field(DRAW_SCALE));
        set_field(at, own.x | select(0u, ENDS, eos_index(own.x) < MAX_EOS));
        set_field(at + 1u, span + field(TOP_SURPRISE));
    }
    if lane == 0u {
        set_field(OFFER_COUNT, count);
    }
}

// ---- Merging the offers, in one workgroup ----

const SPENT = Wide(UNBOUNDED, UNBOUNDED);

struct Candidate {
    token: u32,
    parent: u32,
    cost: Wide,
}

var<workgroup> head_costs: array<Wide, MAX_BEAMS>; // of each parent's best offer that is left
var<workgroup> taken: array<u32, MAX_BEAMS>;
var<workgroup> winners: array<u32, 2u * MAX_BEAMS>; // a tournament of the parents
var<workgroup> going_on: array<Candidate, MAX_BEAMS>;
var<workgroup> ended: array<Candidate, MAX_BEAMS>;
var<workgroup> ended_penalized: array<Wide, MAX_BEAMS>;
var<workgroup> live_count: u32;
var<workgroup> ended_count: u32;

fn next_offer_at(parent: u32) -> u32 {
    return parent * call.slot_words + call.key_part + 2u * taken[parent];
}

fn update_head(parent: u32) {
    head_costs[parent] = SPENT;
    if taken[parent] < state[parent * call.slot_words + OFFER_COUNT] {
        let surprise = state[next_offer_at(parent) + 1u];
        head_costs[parent] = wide_add(load_hypothesis(parent).score.cost, wide(surprise));
    }
}

fn update_winner(node: u32) {
    let a = min(winners[2u * node], winners[2u * node + 1u]);
    let b = max(winners[2u * node], winners[2u * node + 1u]);
    winners[node] = select(a, b, wide_less(head_costs[b], head_costs[a]));
}

fn take_candidates(parents: u32) {
    live_count = 0u;
    ended_count = 0u;
    if parents == 0u {
        return;
    }
    for (var node = parents; node > 1u; node--) {
        update_winner(node - 1u);
    }
    for (var rank = 0u; live_count < call.beams && any(head_costs[winners[1]] != SPENT); rank++) {
        let parent = winners[1];
        let token = state[next_offer_at(parent)];
        let best = Candidate(token & ~ENDS, parent, head_costs[parent]);
        if token < ENDS {
            going_on[live_count] = best;
            live_count++;
        } else if rank < call.beams {
            ended[ended_count] = best;
            ended_count++;
        }
        taken[parent]++;
        update_head(parent);
        for (var node = (parents + parent) / 2u; node > 0u; node /= 2u) {
            update_winner(node);
        }
    }
}

fn ended_score(index: u32) -> Score {
    return Score(ended_penalized[index], ended[index].cost);
}

// Both lists are in order already, so each entry finds its place by counting in the other. Of two
// equals, the one that finished first stays ahead. Every lane must make this call.
fn keep_finished(lane: u32, finished: u32, token_count: u32) {
    let old = load_hypothesis(call.beams + min(lane, call.n_best - 1u));
    var old_place = lane;
    for (var index = 0u; lane < finished && index < ended_count; index++) {
        old_place += u32(beats(ended_score(index), old.score));
    }
    var new_place = lane;
    for (var index = 0u; lane < ended_count && index < finished; index++) {
        let other = load_hypothesis(call.beams + index).score;
        new_place += u32(!beats(ended_score(lane), other));
    }
    storageBarrier();
    if lane < finished && old_place < call.n_best {
        store_hypothesis(call.beams + old_place, old);
    }
    if lane < ended_count && new_place < call.n_best {
        let beam = ended[lane];
        store_hypothesis(call.beams + new_place,
                         Hypothesis(beam.token, beam.parent, token_count, ended_score(lane)));
    }
    storageBarrier();
}

fn is_worth_going_on(finished: u32, token_count: u32) -> bool {
    let favours_length = bitcast<i32>(call.length_exponent) > 0;
    let best_count = select(token_count + 1u, call.max_tokens, favours_length);
    let best_possible = score_of(going_on[0].cost, best_count);
    let last = load_hypothesis(call.beams + call.n_best - 1u).score;
    return live_count > 0u && token_count < call.max_tokens &&
           (finished < call.n_best || (call.early_stopping == 0u && beats(best_possible, last)));
}

fn end_step(finished: u32, token_count: u32) {
    // A beam that cannot go on just drops out, unless that leaves the search with nothing.
    if live_count == 0u && finished == 0u {
        set_record(SEARCH_STATUS, state[OUTCOME]);
        return;
    }
    let goes_on = is_worth_going_on(finished, token_count);
    set_record(SEARCH_STATUS, bitcast<u32>(select(FINISHED, RUNNING, goes_on)));
    set_record(SEARCH_LENGTH, token_count);
    set_record(LIVE_COUNT, select(0u, live_count, goes_on));
    set_record(FINISHED_COUNT, finished);
}

@compute @workgroup_size(LANES)
fn merge(@builtin(local_invocation_index) lane: u32) {
    let running = search_status() == RUNNING;
    let parents = select(0u, record(LIVE_COUNT), running);
    let finished = select(0u, record(FINISHED_COUNT), running);
    let token_count = record(SEARCH_LENGTH) + 1u;
    if lane < parents {
        taken[lane] = 0u;
        update_head(lane);
        winners[parents + lane] = lane;
    }
    workgroupBarrier();
    if lane == 0u {
        take_candidates(parents);
    }
    workgroupBarrier();
    if lane < ended_count {
        ended_penalized[lane] = score_of(ended[lane].cost, token_count).penalized;
    }
    workgroupBarrier();
    keep_finished(lane, finished, token_count);
    if lane < live_count {
        let beam = going_on[lane];
        let links = HYPOTHESES + (call.beams + call.n_best) * HYPOTHESIS_WORDS;
        let link = links + 2u * ((token_count - 1u) * call.beams + lane);
        store_hypothesis(lane, Hypothesis(beam.token, beam.parent, token_count,
                                          Score(Wide(), beam.cost)));
        set_record_pair(link, vec2u(beam.token, beam.parent));
    }
    if lane == 0u && running {
        end_step(min(finished + ended_count, call.n_best), token_count);
    }
}

// Gives each new beam its parent's grammar state, after its token, and tells the caller of both.
@compute @workgroup_size(LANES)
fn inherit(@builtin(local_invocation_index) lane: u32) {
    open_row(min(lane, call.beams - 1u));
    var beam = Hypothesis(0u, lane, 0u, Score());
    var cursor = Cursor();
    if lane < call.beams && wants_token() {
        beam = load_hypothesis(lane);
        if row.grammar != NO_GRAMMAR {
            cursor = read_token(load_cursor(beam.parent * call.slot_words + CURSOR), beam.token);
        }
    }
    storageBarrier();
    if lane < call.beams {
        store_cursor(row.at + CURSOR, cursor);
        next_tokens[call.next_tokens_at + lane] = beam.token;
        positions[call.positions_at + lane] = i32(beam.parent);
    }
}
