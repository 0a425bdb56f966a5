// The self-test of ../../selftest.c. WGSL names no rounding mode and lets a compiler regroup float
// operations, so the host compares these results with its own before it trusts a device.

// The input is the cases. Their results overwrite them, in the order of tks_selftest_compute.
@compute @workgroup_size(FEW_LANES)
fn selftest(@builtin(global_invocation_id) place: vec3u) {
    let at = place.x * CASE_WORDS;
    let logit = input[at + CASE_LOGIT];
    let keys = vec2u(key_of(logit), key_of(input[at + CASE_OTHER]));
    let scale = bitcast<vec2f>(input_pair(at + CASE_SCALE));
    let span = distance_of(min(keys.x, keys.y), max(keys.x, keys.y), Scale(scale.x, scale.y));
    let penalties = vec4u(input_pair(at + CASE_PENALTIES), input_pair(at + CASE_PENALTIES + 2u));
    let biased = add_bias(logit, input[at + CASE_BIAS]);
    input[at] = span;
    input[at + 1u] = biased;
    input[at + 2u] = penalize(logit, place.x % 8u, penalties_of(penalties));
    input[at + 3u] = widen_f16(logit & 0xFFFFu);
    input[at + 4u] = weight_of(span).x;
}

fn input_pair(at: u32) -> vec2u {
    return vec2u(input[at], input[at + 1u]);
}
