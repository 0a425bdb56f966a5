// The first stage, spread over many workgroups: each group's largest key, and the sum of its local
// weights.

const TEAMS = SCAN_TOKENS / GROUP;
const TEAM = FEW_LANES / TEAMS; // the lanes that share a group

var<workgroup> team_tops: array<atomic<u32>, TEAMS>;
var<workgroup> team_sums: array<atomic<u32>, TEAMS>;

fn top_k() -> u32 {
    return select(field(TOP_K), 0u, field(TOP_K) >= call.width);
}

fn is_greedy() -> bool {
    return field(GREEDY) != 0u;
}

fn is_filtered() -> bool {
    return is_greedy() || top_k() > 0u || field(TOP_P) > 0u || field(MAX_DISTANCE) != UNBOUNDED;
}

// Whether the second stage reads the groups' masses.
fn needs_masses() -> bool {
    return !is_filtered() || (field(TOP_P) > 0u && top_k() == 0u) || call.beams > 0u;
}

fn mass_scale() -> Scale {
    return scale_field(select(DRAW_SCALE, FILTER_SCALE, is_filtered()));
}

fn group_end(token: u32) -> u32 {
    return min((token / GROUP + 1u) * GROUP, call.width);
}

// These two cover a lane's share of a group: every `stride`th token from `first` on.
fn share_top(first: u32, stride: u32) -> u32 {
    var top = NO_KEY;
    for (var token = first; token < group_end(first); token += stride) {
        top = max(top, token_key(token));
    }
    return top;
}

fn share_sum(first: u32, stride: u32, top: u32) -> u32 {
    let scale = mass_scale();
    let end = select(0u, group_end(first), top != NO_KEY && needs_masses());
    var sum = 0u;
    for (var token = first; token < end; token += stride) {
        sum += local_weight(distance_of(token_key(token), top, scale));
    }
    return sum;
}

fn store_group(group: u32, top: u32, sum: u32) {
    set_field(call.group_part + 2u * group, top);
    set_field(call.group_part + 2u * group + 1u, sum);
}

fn scan_groups(place: vec3u, lane: u32) {
    let team = lane / TEAM;
    let group = place.x * TEAMS + team;
    let needed = wants_token() && group < group_count();
    let first = select(call.width, group * GROUP + lane % TEAM, needed);
    if lane < TEAMS {
        atomicStore(&team_tops[lane], NO_KEY);
        atomicStore(&team_sums[lane], 0u);
    }
    workgroupBarrier();
    atomicMax(&team_tops[team], share_top(first, TEAM));
    workgroupBarrier();
    let top = atomicLoad(&team_tops[team]);
    atomicAdd(&team_sums[team], share_sum(first, TEAM, top));
    workgroupBarrier();
    if needed && lane % TEAM == 0u {
        store_group(group, top, atomicLoad(&team_sums[team]));
    }
}

@compute @workgroup_size(FEW_LANES)
fn scan(@builtin(workgroup_id) place: vec3u, @builtin(local_invocation_index) lane: u32) {
    open_row(place.y);
    scan_groups(place, lane);
}

@compute @workgroup_size(FEW_LANES)
fn scan_unmasked(@builtin(workgroup_id) place: vec3u, @builtin(local_invocation_index) lane: u32) {
    open_row(place.y);
    row.grammar = NO_GRAMMAR; // a beam has no other mask
    scan_groups(place, lane);
}

// ---- What a workgroup learns from a scanned row. Every lane must make these calls ----

// The high word to add, once adding `amount` has found `old` in a sum's low word.
fn high_with_carry(old: u32, amount: Wide) -> u32 {
    return wide_add(wide(old), amount).y;
}

fn row_top(lane: u32) -> u32 {
    var top = NO_KEY;
    for (var group = lane; group < group_count(); group += LANES) {
        top = max(top, group_top(group));
    }
    atomicMax(&reduced.top, top);
    workgroupBarrier();
    return atomicLoad(&reduced.top);
}

fn group_mass(group: u32, top: u32) -> Wide {
    return mass_of(group_sum(group), distance_of(group_top(group), top, mass_scale()));
}

fn row_mass(lane: u32, top: u32) -> Wide {
    var mass = Wide();
    for (var group = lane; group < group_count(); group += LANES) {
        mass = wide_add(mass, group_mass(group, top));
    }
    atomicAdd(&reduced.mass.high, high_with_carry(atomicAdd(&reduced.mass.low, mass.x), mass));
    workgroupBarrier();
    return Wide(atomicLoad(&reduced.mass.low), atomicLoad(&reduced.mass.high));
}
