#include "reply/type_resolver.h"

/* The combinations of candidates that are tried for one call, which keeps the search linear. */
enum { MAX_ATTEMPTS = 256, MAX_CANDIDATES = 3 };

struct tks_decision {
    uint8_t allowed; /* a bit for each candidate */
    uint8_t best;    /* the candidate to write if no combination is valid */
    uint8_t taken;   /* in the search */
    bool held;
};

/* A place where a decision's candidate goes, and the text from there up to the next. */
typedef struct tks_resolver_gap {
    tks_decision *decision;
    bool begins; /* it is the first of its decision */
    tks_bytes candidates[MAX_CANDIDATES];
    tks_text after;
} gap;

void tks_resolver_begin(tks_type_resolver *resolver, const tks_tool *tool) {
    if (tool != resolver->tool) {
        tks_matcher_free(resolver->validator);
        resolver->validator = NULL;
        resolver->has_validator = false;
    }
    resolver->tool = tool;
    resolver->gaps.count = 0;
    tks_resolver_next_member(resolver);
}

tks_matcher *tks_resolver_validator(tks_type_resolver *resolver) {
    if (!resolver->has_validator && resolver->tool &&
        !tks_tools_validator(resolver->tools, resolver->tool, &resolver->validator))
        tks_fail_no_memory(resolver->scope);
    resolver->has_validator = true;
    return resolver->validator;
}

bool tks_resolver_accept(const tks_type_resolver *resolver, tks_bytes text) {
    tks_status status = tks_matcher_accept_text(resolver->validator, text.data, text.length, NULL);
    tks_check_memory(resolver->scope, status != TKS_ERROR_MEMORY);
    return !status;
}

/* ---- One member at a time ---- */

void tks_resolver_next_member(tks_type_resolver *resolver) {
    resolver->member.count = 0;
    tks_text_add(resolver->scope, &resolver->member, "{");
    resolver->member_is_new = true;
    resolver->member_refused = resolver->member_undecided = false;
}

void tks_resolver_write(tks_type_resolver *resolver, tks_bytes json) {
    uint32_t gaps = resolver->gaps.count;
    tks_text_append(resolver->scope, gaps ? &resolver->gaps.items[gaps - 1].after : resolver->out,
                    json.data, json.length);
    tks_text_append(resolver->scope, &resolver->member, json.data, json.length);
}

/* Takes the validator to the end of the member so far. False if it cannot judge. */
static bool catch_up(tks_type_resolver *resolver) {
    if (!resolver->tool || !resolver->tool->schema || !tks_resolver_validator(resolver) ||
        resolver->member_refused)
        return false;
    if (resolver->member_is_new)
        tks_matcher_reset(resolver->validator);
    resolver->member_is_new = false;
    resolver->member_refused = !tks_resolver_accept(resolver, tks_text_bytes(resolver->member));
    resolver->member.count = 0;
    return !resolver->member_refused;
}

bool tks_resolver_fits(tks_type_resolver *resolver, tks_bytes json, bool whole) {
    if (!catch_up(resolver))
        return true;
    if (!tks_resolver_accept(resolver, json))
        return false;
    bool spaced = whole && tks_resolver_accept(resolver, TKS_LITERAL(" "));
    if (tks_matcher_rollback(resolver->validator, 1U + spaced, NULL))
        tks_fail_no_memory(resolver->scope);
    return spaced || !whole;
}

static void place(tks_type_resolver *resolver, tks_decision *decision, const tks_bytes *texts,
                  uint32_t count, bool begins) {
    tks_bytes best = texts[decision->best];
    if (!decision->held) {
        tks_resolver_write(resolver, best);
        return;
    }
    gap made = {decision, .begins = begins};
    for (uint32_t i = 0; i < count; i++)
        made.candidates[i] = tks_copy_text(resolver->scope, texts[i]);
    TKS_PUSH(resolver->scope, resolver->gaps, made);
    tks_text_append(resolver->scope, &resolver->member, best.data, best.length);
}

tks_decision *tks_resolver_choose(tks_type_resolver *resolver, const tks_bytes *texts,
                                  uint32_t count) {
    unsigned all = (1U << count) - 1;
    unsigned fitting = 0;
    for (uint32_t i = 0; i < count; i++)
        fitting |= (unsigned)tks_resolver_fits(resolver, texts[i], true) << i;
    /* An invalid value takes the first candidate whose type is right. */
    unsigned plausible = fitting;
    for (uint32_t i = 0; !plausible && i < count; i++)
        plausible = (unsigned)tks_resolver_fits(resolver, (tks_bytes){texts[i].data, 1}, false)
                    << i;
    tks_decision *made = TKS_NEW(resolver->scope, tks_decision, 1);
    made->best = (uint8_t)(plausible ? tks_ctz32(plausible) : 0);
    /* After a guess in the same member, the validator's verdicts are only guesses too. */
    made->allowed = (uint8_t)(resolver->member_undecided ? all
                              : fitting                  ? fitting
                                                         : 1U << made->best);
    made->held = made->allowed & (made->allowed - 1);
    resolver->member_undecided |= made->held;
    place(resolver, made, texts, count, true);
    return made;
}

void tks_resolver_follow(tks_type_resolver *resolver, tks_decision *decision,
                         const tks_bytes texts[2]) {
    place(resolver, decision, texts, 2, false);
}

bool tks_decision_force(tks_decision *decision, uint32_t candidate) {
    if (!(decision->allowed >> candidate & 1))
        return false;
    decision->allowed = (uint8_t)(1U << candidate);
    decision->best = (uint8_t)candidate;
    return true;
}

/* ---- All members together ---- */

/* Reads the whole call. A decision takes the first candidate that the text so far allows, or the
 * last if `reverses` has its bit. */
static bool attempt(tks_type_resolver *resolver, uint64_t reverses) {
    tks_matcher_reset(resolver->validator);
    if (!tks_resolver_accept(resolver, tks_text_bytes(*resolver->out)))
        return false;
    for (uint32_t i = 0, begun = 0; i < resolver->gaps.count; i++) {
        const gap *at = &resolver->gaps.items[i];
        bool reversed = at->begins && reverses >> begun++ % 64 & 1;
        unsigned options = at->begins ? at->decision->allowed : 1U << at->decision->taken;
        bool fitted = false;
        for (uint32_t turn = 0; !fitted && turn < MAX_CANDIDATES; turn++) {
            uint32_t candidate = reversed ? MAX_CANDIDATES - 1 - turn : turn;
            if (!(options >> candidate & 1) ||
                !tks_resolver_accept(resolver, at->candidates[candidate]))
                continue;
            at->decision->taken = (uint8_t)candidate;
            fitted = tks_resolver_accept(resolver, tks_text_bytes(at->after));
            if (!fitted && tks_matcher_rollback(resolver->validator, 1, NULL))
                return false;
        }
        if (!fitted)
            return false;
    }
    return tks_matcher_is_complete(resolver->validator);
}

/* Tries no reversal, all of them, each one alone, and then the other combinations. */
static bool search(tks_type_resolver *resolver) {
    uint32_t count = 0;
    for (uint32_t i = 0; count < 63 && i < resolver->gaps.count; i++)
        count += resolver->gaps.items[i].begins;
    if (attempt(resolver, 0) || attempt(resolver, UINT64_MAX))
        return true;
    for (uint32_t i = 0; count > 1 && i < count; i++)
        if (attempt(resolver, (uint64_t)1 << i))
            return true;
    for (uint64_t set = 3; set < MAX_ATTEMPTS && !(set >> count); set++)
        if (set & (set - 1) && attempt(resolver, set))
            return true;
    return false;
}

void tks_resolver_finish(tks_type_resolver *resolver) {
    bool found =
        resolver->gaps.count && resolver->validator && resolver->tool->schema && search(resolver);
    for (uint32_t i = 0; i < resolver->gaps.count; i++) {
        const gap *at = &resolver->gaps.items[i];
        tks_bytes text = at->candidates[found ? at->decision->taken : at->decision->best];
        tks_text_append(resolver->scope, resolver->out, text.data, text.length);
        tks_text_append(resolver->scope, resolver->out, at->after.items, at->after.count);
    }
}
