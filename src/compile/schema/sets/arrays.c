/* Array shapes. Subtracting one gives a shape for each way to violate it. */
#include "compile/schema/sets/model.h"

void tks_arrays_add(tks_schema_ctx *c, tks_shapes *out, tks_array_shape shape) {
    if (shape.repeats.keyword)
        shape.min = tks_max(shape.min, 2);
    for (uint32_t i = 0; i < shape.contains.count; i++) {
        const tks_contains *contains = &shape.contains.items[i];
        uint64_t needed = (uint64_t)contains->from + contains->min;
        if (contains->min > contains->max || (contains->min && needed >= TKS_UNBOUNDED))
            return;
        if (contains->min)
            shape.min = tks_max(shape.min, (uint32_t)needed);
    }
    if (shape.min <= shape.max && !(shape.unique.keyword && shape.repeats.keyword))
        tks_shapes_add_new(c, out, &(tks_any_shape){.array = shape});
}

void tks_array_unshare(tks_schema_ctx *c, tks_array_shape *array, uint32_t prefix_count) {
    const tks_array_shape shared = *array;
    array->prefix_count = tks_max(prefix_count, shared.prefix_count);
    array->items = tks_reserve(c->scope, array->prefix_count + (size_t)1, sizeof(tks_formula *));
    for (uint32_t i = 0; i <= array->prefix_count; i++)
        array->items[i] = tks_array_item(&shared, i);
}

/* A length that no array of this shape passes, judged by its first few items. */
static uint32_t longest(tks_schema_ctx *c, const tks_array_shape *array, uint32_t items) {
    for (uint32_t i = 0; i <= array->prefix_count && i < items; i++)
        if (tks_known_empty(c, tks_array_item(array, i)))
            return i;
    return array->max;
}

static bool can_hit(tks_schema_ctx *c, const tks_array_shape *array, const tks_contains *contains) {
    uint32_t last = tks_max(array->prefix_count, contains->from);
    for (uint32_t i = contains->from; i <= last && i < array->max; i++)
        if (tks_may_overlap(c, tks_array_item(array, i), contains->value))
            return true;
    return false;
}

bool tks_array_known_empty(tks_schema_ctx *c, const tks_array_shape *array) {
    for (uint32_t i = 0; i < array->contains.count; i++)
        if (array->contains.items[i].min && !can_hit(c, array, &array->contains.items[i]))
            return true;
    return longest(c, array, array->min) < array->min;
}

static void add_contains(tks_schema_ctx *c, tks_array_shape *array, tks_contains added) {
    TKS_UNSHARE(c, array->contains, 1);
    uint32_t count = 0;
    for (uint32_t i = 0; i < array->contains.count; i++) {
        tks_contains old = array->contains.items[i];
        if (old.value != added.value || old.from != added.from) {
            array->contains.items[count++] = old;
            continue;
        }
        added.min = tks_max(added.min, old.min);
        added.max = tks_min(added.max, old.max);
        added.evaluates |= old.evaluates;
    }
    array->contains.items[count] = added;
    array->contains.count = count + 1;
}

tks_array_shape tks_array_intersection(tks_schema_ctx *c, tks_array_shape a, tks_array_shape b) {
    tks_array_unshare(c, &a, b.prefix_count);
    for (uint32_t i = 0; i <= a.prefix_count; i++)
        a.items[i] = tks_formula_and(c, a.items[i], tks_array_item(&b, i));
    a.min = tks_max(a.min, b.min);
    a.max = tks_min(a.max, b.max);
    a.evaluated = tks_max(a.evaluated, b.evaluated);
    a.unique = a.unique.keyword ? a.unique : b.unique;
    a.repeats = a.repeats.keyword ? a.repeats : b.repeats;
    for (uint32_t i = 0; i < b.contains.count; i++)
        add_contains(c, &a, b.contains.items[i]);
    return a;
}

static void add_piece(tks_schema_ctx *c, tks_shapes *out, tks_array_shape piece) {
    uint32_t before = out->count;
    tks_arrays_add(c, out, piece);
    if (out->count > before && tks_array_known_empty(c, &out->items[before]->array))
        out->count = before;
}

static void add_counted(tks_schema_ctx *c, tks_shapes *out, tks_array_shape piece,
                        tks_formula *value, uint32_t from, uint32_t min, uint32_t max) {
    add_contains(c, &piece, (tks_contains){value, from, min, max, false, c->site});
    add_piece(c, out, piece);
}

/* Adds the arrays of `a` whose items violate `b`. */
static void add_wrong_items(tks_schema_ctx *c, const tks_array_shape *a, const tks_array_shape *b,
                            tks_shapes *out) {
    for (uint32_t i = 0; i < b->prefix_count && i < a->max; i++) {
        tks_array_shape piece = *a;
        tks_array_unshare(c, &piece, i + 1);
        piece.items[i] = tks_formula_without(c, piece.items[i], b->items[i]);
        piece.min = tks_max(piece.min, i + 1);
        add_piece(c, out, piece);
    }
    tks_formula *wrong = tks_formula_not(c, b->items[b->prefix_count]);
    if (wrong != c->none)
        add_counted(c, out, *a, wrong, b->prefix_count, 1, TKS_UNBOUNDED);
    for (uint32_t i = 0; i < b->contains.count; i++) {
        tks_contains contains = b->contains.items[i];
        if (contains.min)
            add_counted(c, out, *a, contains.value, contains.from, 0, contains.min - 1);
        if (contains.max != TKS_UNBOUNDED)
            add_counted(c, out, *a, contains.value, contains.from, contains.max + 1, TKS_UNBOUNDED);
    }
    for (int repeats = 0; repeats < 2; repeats++) {
        tks_array_shape piece = *a;
        tks_error_site broken = repeats ? b->unique : b->repeats;
        *(repeats ? &piece.repeats : &piece.unique) = broken;
        if (broken.keyword)
            add_piece(c, out, piece);
    }
}

void tks_arrays_subtract(tks_schema_ctx *c, const tks_any_shape *a, const tks_any_shape *b,
                         tks_shapes *out) {
    tks_array_shape shared = tks_array_intersection(c, a->array, b->array);
    shared.max = longest(c, &shared, shared.max);
    if (shared.min > shared.max || tks_array_known_empty(c, &shared)) {
        tks_shapes_add(c, out, a);
        return;
    }
    /* Only at the lengths that the two share must the items make the difference. */
    tks_array_shape piece = a->array;
    if (shared.min) {
        piece.max = shared.min - 1;
        add_piece(c, out, piece);
    }
    if (shared.max != TKS_UNBOUNDED) {
        piece.min = shared.max + 1;
        piece.max = a->array.max;
        add_piece(c, out, piece);
    }
    piece.min = shared.min;
    piece.max = shared.max;
    add_wrong_items(c, &piece, &b->array, out);
}
