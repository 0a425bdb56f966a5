/* The llama_sampler that takes the place of llama.cpp's grammar.
 *
 * llama.cpp draws a token freely and asks whether it fits, and only after a refusal has all tokens
 * masked. So most steps cost two calls of `accept`, and no mask. */
#include "constraint.h"
#include "reasoning.h"
#include "toksieve_llama.h"
#include "triggers.h"
#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>
#include <utility>

namespace tks_server {
namespace {

constexpr size_t FEW_CANDIDATES = 8;      /* these are tried one by one */
constexpr size_t LIKELY_CANDIDATES = 128; /* these are tried as ends of a trigger */
constexpr size_t MAX_DRAFTS = 32;

/* A matcher that is copied with its owner. */
struct owned_matcher {
    tks_matcher *pointer = nullptr;

    owned_matcher() = default;
    owned_matcher(const owned_matcher &other) {
        if (other.pointer && tks_matcher_copy(other.pointer, &pointer, nullptr))
            throw std::bad_alloc();
    }
    owned_matcher &operator=(const owned_matcher &) = delete;
    ~owned_matcher() {
        tks_matcher_free(pointer);
    }
    void reset() {
        tks_matcher_free(pointer);
        pointer = nullptr;
    }
};

/* A token that a new matcher must take first. */
struct past_token {
    llama_token id; /* negative if only a part of it counts */
    std::string text;
};
using past_tokens = std::vector<past_token>;

struct sampler_state;

/* llama.cpp samples a sequence's tokens and then spells them, before it turns to the next one. */
thread_local const sampler_state *latest;
thread_local std::vector<llama_token> matched_controls;

thread_local std::map<int32_t, sampler_state *> by_sequence;
thread_local llama_sampler *newest;
thread_local sampler_state *unplaced;

struct sampler_state {
    std::shared_ptr<constraint> enforced;
    const tks_vocab *vocab = nullptr;
    std::shared_ptr<const std::vector<trigger>> patterns;
    std::vector<llama_token> trigger_tokens;

    owned_matcher matcher; /* begins at the first draw, or at a trigger */
    past_tokens past;      /* until then: the end of the prompt, or the free text */
    std::string past_text;
    std::vector<llama_token> bad_triggers; /* those found for the token that is being drawn */
    reasoning_reader reasoning;
    bool has_failed = false;

    int32_t sequence = -1;
    llama_token last = -1;
    int64_t context_tokens = 0, prompt_tokens = 0, generated_tokens = 0;

    ~sampler_state() {
        if (latest == this)
            latest = nullptr;
        if (unplaced == this)
            unplaced = nullptr;
        if (auto found = by_sequence.find(sequence);
            found != by_sequence.end() && found->second == this)
            by_sequence.erase(found);
    }

    bool is_lazy() const {
        return !patterns->empty() || !trigger_tokens.empty();
    }

    void fail(int status, const std::string &message) {
        has_failed = true;
        enforced->fail(status, message);
    }

    /* 0 if nothing limits the reply. */
    int64_t limit() const {
        if (!operator_settings.closes_in_time)
            return 0;
        int64_t room = std::max<int64_t>(context_tokens - prompt_tokens, 0);
        return room && enforced->max_tokens ? std::min(room, enforced->max_tokens)
                                            : room + enforced->max_tokens;
    }

    /* Not positive if nothing limits the reply. */
    int64_t tokens_left() const {
        return limit() - generated_tokens;
    }

    /* GBNF may spell a control token as text. */
    tks_status start_with(owned_matcher &made, const past_tokens &tokens, int64_t budget,
                          tks_error *error) const {
        tks_matcher_options options;
        tks_matcher_options_init(&options, sizeof options);
        options.max_rollback = 1;
        options.max_tokens = uint32_t(std::min<int64_t>(budget, INT32_MAX));
        tks_status status = tks_matcher_new(enforced->grammar(), &options, &made.pointer, error);
        for (const past_token &token : tokens)
            if (!status && (token.id < 0 || tks_matcher_accept(made.pointer, token.id, error)))
                status = tks_matcher_accept_text(made.pointer, token.text.data(), token.text.size(),
                                                 error);
        if (status)
            made.reset();
        return status;
    }

    /* If the text cannot close in time, it goes on until llama.cpp cuts it off and says so. */
    tks_status start(const past_tokens &tokens, int64_t left, tks_error *error) {
        matcher.reset();
        if (left > 0 && !start_with(matcher, tokens, left + int64_t(tokens.size()), error))
            return TKS_OK;
        return start_with(matcher, tokens, 0, error);
    }

    /* Whether a letter may come next. After a call, only whitespace may. */
    bool is_in_prose() const {
        past_tokens longer = past;
        longer.push_back({-1, "a"});
        owned_matcher trial;
        return !start_with(trial, longer, int64_t(past.size()) + 2, nullptr);
    }

    /* Prose is never made to end, since its reader must learn that it was cut off. So if it is
     * still going on at the last token, the budget gets one more. */
    tks_status accept_maybe_prose(llama_token id, tks_error *error) {
        bool was_complete = tks_matcher_is_complete(matcher.pointer);
        past.push_back({id, piece_of(id)});
        tks_status status = tks_matcher_accept(matcher.pointer, id, error);
        if (status || tokens_left() != 1 || !was_complete || is_over() ||
            !tks_matcher_is_complete(matcher.pointer) || !is_in_prose())
            return status;
        return start(past, 2, error);
    }

    /* If `id` would complete a trigger, the tokens that the grammar starts with. */
    std::optional<past_tokens> triggered_by(llama_token id) {
        past_tokens tokens{{id, piece_of(id)}};
        if (std::count(trigger_tokens.begin(), trigger_tokens.end(), id))
            return tokens;
        size_t seen = past_text.size(), begin = std::string::npos;
        past_text += tokens[0].text;
        for (const trigger &pattern : *patterns)
            begin = begin == std::string::npos ? pattern(past_text, seen) : begin;
        past_text.resize(seen);
        if (begin == std::string::npos)
            return std::nullopt;
        for (size_t index = past.size(); seen > begin; seen -= tokens.back().text.size())
            tokens.push_back(past[--index]);
        if (seen < begin)
            tokens.back() = {-1, tokens.back().text.substr(begin - seen)};
        std::reverse(tokens.begin(), tokens.end());
        return tokens;
    }

    /* A token may complete a trigger and run on outside the grammar, or begin an optional call
     * that has no room to close. */
    bool is_bad_trigger(llama_token id) {
        std::optional<past_tokens> tokens = triggered_by(id);
        if (!tokens)
            return false;
        int64_t left = enforced->may_be_prose ? tokens_left() : 0;
        owned_matcher trial;
        return start_with(trial, *tokens, left > 0 ? left - 1 + int64_t(tokens->size()) : 0,
                          nullptr);
    }

    /* A bias comes after the mask, so the token that was refused need not be among the likely. */
    void mask_bad_triggers(llama_token_data_array &candidates) {
        std::vector<llama_token_data> likely(std::min(candidates.size, LIKELY_CANDIDATES));
        llama_token_data *end = candidates.data + candidates.size;
        std::partial_sort_copy(candidates.data, end, likely.begin(), likely.end(),
                               [](const auto &a, const auto &b) { return a.logit > b.logit; });
        for (const llama_token_data &candidate : likely)
            if (is_bad_trigger(candidate.id))
                bad_triggers.push_back(candidate.id);
        for (llama_token_data *candidate = candidates.data; candidate != end; candidate++)
            if (std::count(bad_triggers.begin(), bad_triggers.end(), candidate->id))
                candidate->logit = -INFINITY;
    }

    /* What must come next to end the reasoning. Empty if it may go on. */
    std::string_view due_text() const {
        bool is_due = limit() && is_time_to_answer(tokens_left(), limit(), enforced->min_tokens);
        return is_due ? reasoning.rest_of_closer() : "";
    }

    /* Leaves the longest token that starts `text`, if the mask has one. */
    void narrow(std::vector<uint32_t> &allowed, std::string_view text) const {
        size_t best = 0, best_length = 0;
        for (size_t id = 0; !text.empty() && id < tks_vocab_token_count(vocab); id++) {
            tks_bytes piece = tks_vocab_piece(vocab, int32_t(id));
            if (piece.length > best_length && (allowed[id / 32] >> id % 32 & 1) &&
                text.substr(0, piece.length) == std::string_view(piece.data, piece.length)) {
                best = id;
                best_length = piece.length;
            }
        }
        if (!best_length)
            return;
        std::fill(allowed.begin(), allowed.end(), 0);
        allowed[best / 32] = 1U << best % 32;
    }

    /* Whether the grammar refuses a token. Any other error fails the reply. */
    bool refuses(llama_token id) {
        tks_error error;
        tks_status status = tks_matcher_accept(matcher.pointer, id, &error);
        if (status != TKS_ERROR_REFUSED &&
            (status || tks_matcher_rollback(matcher.pointer, 1, &error)))
            fail(500, error.message);
        return status != TKS_OK;
    }

    void mask(llama_token_data_array &candidates) {
        llama_token_data *end = candidates.data + candidates.size;
        std::string_view due = due_text();
        if (candidates.size <= FEW_CANDIDATES) {
            for (llama_token_data *candidate = candidates.data; candidate != end; candidate++)
                if (!due.empty() || refuses(candidate->id))
                    candidate->logit = -INFINITY;
            return;
        }
        size_t width = tks_vocab_width(vocab);
        std::vector<uint32_t> allowed(tks_mask_words(width));
        tks_error error;
        if (tks_matcher_fill(matcher.pointer, allowed.data(), allowed.size(), nullptr, &error))
            return fail(500, error.message);
        narrow(allowed, due);
        auto is_allowed = [&](const llama_token_data &candidate) {
            size_t id = size_t(candidate.id);
            return id < width && (allowed[id / 32] >> id % 32 & 1);
        };
        /* If llama.cpp's reasoning budget has forced a token that cannot come, the grammar wins. */
        bool has_choice = std::any_of(candidates.data, end, [&](const llama_token_data &candidate) {
            return candidate.logit > -INFINITY && is_allowed(candidate);
        });
        for (llama_token_data *candidate = candidates.data; candidate != end; candidate++)
            candidate->logit = !is_allowed(*candidate) ? -INFINITY
                               : has_choice            ? candidate->logit
                                                       : 0;
    }

    bool is_eos(llama_token id) const {
        size_t count;
        const int32_t *ids = tks_vocab_eos_ids(vocab, &count);
        return std::count(ids, ids + count, id);
    }

    bool is_over() const {
        return has_failed || (matcher.pointer && tks_matcher_is_terminated(matcher.pointer));
    }

    void apply(llama_token_data_array &candidates) {
        tks_error error;
        if (!is_over() && !matcher.pointer && !is_lazy() && start(past, tokens_left(), &error))
            fail(400, std::string("the grammar does not fit the prompt's end: ") + error.message);
        if (!is_over())
            matcher.pointer ? mask(candidates) : mask_bad_triggers(candidates);
        /* A sampler cannot fail, so it ends the reply, and the request then reports the fault. */
        for (size_t i = 0; is_over() && i < candidates.size; i++)
            candidates.data[i].logit = is_eos(candidates.data[i].id) ? 0 : -INFINITY;
        candidates.sorted = false;
    }

    void accept(llama_token id) {
        tks_error error;
        tks_status status = TKS_OK;
        if (is_over())
            return;
        bad_triggers.clear();
        reasoning.read(id);
        if (matcher.pointer && enforced->may_be_prose && !is_lazy()) {
            status = accept_maybe_prose(id, &error);
        } else if (matcher.pointer) {
            status = tks_matcher_accept(matcher.pointer, id, &error);
        } else if (std::optional<past_tokens> tokens = triggered_by(id)) {
            status = start(*tokens, tokens_left(), &error);
        } else {
            past.push_back({id, piece_of(id)});
            past_text += past.back().text;
            return;
        }
        if (status)
            return fail(500, std::string("a token left the grammar: ") + error.message);
        if (tks_vocab_is_control(vocab, id) && !is_eos(id) && !is_matched_control(id))
            matched_controls.push_back(id);
        last = id;
        by_sequence[sequence] = this;
    }

    /* llama.cpp's loop does not expect an exception. */
    template <typename Step> void guarded(Step step) {
        try {
            step();
        } catch (const std::exception &error) {
            fail(500, error.what());
        }
    }
};

sampler_state &state_of(const llama_sampler *sampler) {
    return *static_cast<sampler_state *>(sampler->ctx);
}

llama_sampler *wrap(sampler_state *self) {
    static llama_sampler_i interface = [] {
        llama_sampler_i table = {};
        table.name = [](const llama_sampler *) { return "toksieve"; };
        table.accept = [](llama_sampler *sampler, llama_token id) {
            state_of(sampler).guarded([&] { state_of(sampler).accept(id); });
        };
        table.apply = [](llama_sampler *sampler, llama_token_data_array *candidates) {
            state_of(sampler).guarded([&] { state_of(sampler).apply(*candidates); });
        };
        table.reset = [](llama_sampler *sampler) {
            sampler_state &state = state_of(sampler);
            state.matcher.reset();
            state.past.clear();
            state.past_text.clear();
            state.reasoning = reasoning_reader(state.enforced->source.reasoning);
            state.has_failed = false;
            state.prompt_tokens = state.generated_tokens = 0;
        };
        table.clone = [](const llama_sampler *sampler) {
            return wrap(new sampler_state(state_of(sampler)));
        };
        table.free = [](llama_sampler *sampler) { delete &state_of(sampler); };
        return table;
    }();
    return newest = llama_sampler_init(&interface, self);
}

} // namespace

llama_sampler *new_sampler(const char *ticket, const std::vector<std::string> &trigger_patterns,
                           const std::vector<int32_t> &trigger_tokens) {
    auto self = std::make_unique<sampler_state>();
    self->enforced = constraint::of_ticket(ticket);
    if (!self->enforced)
        throw std::invalid_argument("toksieve: this grammar came by a route that toksieve does not "
                                    "see, so it may lack parts of its schema");
    self->vocab = tks_grammar_vocab(self->enforced->grammar());
    auto patterns = std::make_shared<std::vector<trigger>>();
    for (const std::string &pattern : trigger_patterns)
        patterns->push_back(new_trigger(pattern));
    /* llama.cpp's parser may read a call whose marker the model has spelled as text. */
    for (int32_t token : trigger_tokens)
        if (self->enforced->may_be_prose && !piece_of(token).empty())
            patterns->push_back(word_trigger(piece_of(token)));
    self->patterns = std::move(patterns);
    self->reasoning = reasoning_reader(self->enforced->source.reasoning);
    self->trigger_tokens = trigger_tokens;
    return wrap(unplaced = self.release());
}

llama_sampler *newest_sampler() {
    return newest;
}

void place_newest_sampler(const llama_context *context, int32_t sequence) {
    sampler_state *self = std::exchange(unplaced, nullptr);
    if (!self)
        return;
    self->sequence = sequence;
    if (!operator_settings.shifts_context)
        self->context_tokens = std::min<int64_t>(llama_n_ctx_seq(context),
                                                 llama_model_n_ctx_train(llama_get_model(context)));
}

bool offer_token(llama_sampler *sampler, int32_t token, bool is_generated) {
    sampler_state *self = sampler ? &state_of(sampler) : nullptr;
    if (latest != self || !self)
        matched_controls.clear();
    latest = self;
    if (!self)
        return is_generated;
    ++(is_generated || self->generated_tokens ? self->generated_tokens : self->prompt_tokens);
    /* llama.cpp would suspend a lazy grammar at a "<think>" inside a call, so it must not see one.
     */
    if (!is_generated || !self->is_lazy() || !self->matcher.pointer)
        return is_generated;
    self->guarded([&] { self->accept(token); });
    return false;
}

bool is_matched_control(int32_t token) {
    return latest && std::count(matched_controls.begin(), matched_controls.end(), token);
}

/* A draft model keeps state between its drafts, which ours would upset. */
std::vector<int32_t> forced_drafts(int32_t sequence, int32_t last, int32_t most) {
    auto found = by_sequence.find(sequence);
    if (!operator_settings.drafts_by_ngrams || found == by_sequence.end() || most < 1)
        return {};
    const sampler_state &self = *found->second;
    std::vector<int32_t> tokens(std::min(size_t(most), MAX_DRAFTS));
    size_t count = 0;
    if (self.last != last || self.is_over() || !self.matcher.pointer ||
        tks_matcher_forced_tokens(self.matcher.pointer, tokens.data(), tokens.size(), &count,
                                  nullptr))
        return {};
    tokens.resize(count);
    return tokens;
}

} // namespace tks_server
