// Unsigned 64-bit integers, which WGSL lacks, as pairs of (low, high) words.

alias Wide = vec2u;

fn wide(low: u32) -> Wide {
    return Wide(low, 0u);
}

fn wide_add(a: Wide, b: Wide) -> Wide {
    let low = a.x + b.x;
    return Wide(low, a.y + b.y + u32(low < a.x));
}

fn wide_subtract(a: Wide, b: Wide) -> Wide {
    return Wide(a.x - b.x, a.y - b.y - u32(a.x < b.x));
}

fn wide_less(a: Wide, b: Wide) -> bool {
    return select((a.y < b.y), (a.x < b.x), a.y == b.y);
}

fn wide_product(a: u32, b: u32) -> Wide {
    let first = (a >> 16u) * (b & 0xFFFFu) + (((a & 0xFFFFu) * (b & 0xFFFFu)) >> 16u);
    let second = (a & 0xFFFFu) * (b >> 16u) + (first & 0xFFFFu);
    return Wide(a * b, (a >> 16u) * (b >> 16u) + (first >> 16u) + (second >> 16u));
}

// For a count from 1 up.
fn wide_shift_right(a: Wide, count: u32) -> Wide {
    let bits = count & 31u;
    let near = Wide((a.x >> bits) | (a.y << ((32u - bits) & 31u)), a.y >> bits);
    return select(select(near, wide(near.y), count >= 32u), Wide(), count >= 64u);
}
