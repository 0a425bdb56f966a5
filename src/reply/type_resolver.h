/* Writing a call's arguments as JSON, where a style leaves a value's type unsaid: the text 12 may
 * be a string or a number. Such a value has several *candidates*, and the tool's schema decides.
 *
 * Mostly it allows one candidate, whatever the other arguments are, and that is written at once.
 * Otherwise the rest of the arguments is held back until the call ends, when the candidates are
 * tried together. */
#ifndef TKS_REPLY_TYPE_RESOLVER_H
#define TKS_REPLY_TYPE_RESOLVER_H

#include "compile/compile.h"
#include "reply/input.h"

typedef struct tks_decision tks_decision;

typedef struct tks_type_resolver {
    tks_scope *scope;
    const tks_tools *tools;
    const tks_tool *tool;   /* NULL if it is not in the list */
    tks_text *out;          /* the arguments of this call */
    tks_matcher *validator; /* made at the first need; NULL if the schema does not compile */
    bool has_validator;

    /* The validator judges the current top-level member as if it were the first. */
    tks_text member;    /* what the validator has not read of it */
    bool member_is_new; /* the validator is still at another member */
    bool member_refused, member_undecided;

    TKS_VEC(struct tks_resolver_gap) gaps; /* all that is held back */
} tks_type_resolver;

/* Starts a call, and forgets the one before. */
void tks_resolver_begin(tks_type_resolver *resolver, const tks_tool *tool);

/* Makes `validator` for the call's tool. */
tks_matcher *tks_resolver_validator(tks_type_resolver *resolver);

/* Gives the validator a text, and returns whether it took it. */
bool tks_resolver_accept(const tks_type_resolver *resolver, tks_bytes text);

void tks_resolver_next_member(tks_type_resolver *resolver);
void tks_resolver_write(tks_type_resolver *resolver, tks_bytes json);

/* Whether the schema lets this text come next. With `whole`, a space must be able to follow it, so
 * that 12 does not pass as the start of 123. */
bool tks_resolver_fits(tks_type_resolver *resolver, tks_bytes json, bool whole);

/* Writes one of up to three texts, the earliest of those that fit. */
tks_decision *tks_resolver_choose(tks_type_resolver *resolver, const tks_bytes *texts,
                                  uint32_t count);

/* Writes the one of two texts that goes with an earlier decision. */
void tks_resolver_follow(tks_type_resolver *resolver, tks_decision *decision,
                         const tks_bytes texts[2]);

/* Leaves a decision only this candidate. False if it was ruled out. */
bool tks_decision_force(tks_decision *decision, uint32_t candidate);

/* Ends the call, and writes what was held back. */
void tks_resolver_finish(tks_type_resolver *resolver);

#endif
