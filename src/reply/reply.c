#include "reply/reply.h"

static tks_reply_step read_content, read_reasoning, read_trigger, read_arguments, read_input_open,
    read_input, read_call_end, read_after_call;

void tks_reply_init(tks_reply *reply, const tks_tools *tools) {
    const tks_tool_request *request = tools->request;
    tks_scope *scope = &reply->scope;
    bool is_reasoning =
        request->reasoning == TKS_REASONING_ON && !request->format.writes_reasoning_begin;
    *reply = (tks_reply){.scope = tks_scope_open(INT64_MAX, &reply->fault),
                         .request = request,
                         .step = is_reasoning ? read_reasoning : read_content,
                         .values.scope = scope,
                         .tagged = {scope, .resolver = &reply->resolver, .json.scope = scope},
                         .resolver = {scope, tools, .out = &reply->arguments.text}};
    for (const char *const *trigger = request->format.trigger; *trigger; trigger++)
        reply->starts_marker[(uint8_t) * *trigger] = true;
    for (uint32_t i = 0; i < request->markers.count; i++)
        reply->starts_marker[(uint8_t)request->markers.items[i].data[0]] = true;
    reply->starts_marker[(uint8_t)request->format.reasoning_end[0]] = true;
}

void tks_reply_free(tks_reply *reply) {
    tks_matcher_free(reply->resolver.validator);
    tks_scope_close(&reply->scope);
}

static tks_read_result enter(tks_reply *reply, tks_reply_step *step) {
    reply->step = step;
    return TKS_READING;
}

/* Adds the end of `text`, from `start` on. A delta that came just before it grows instead. */
static void add_delta(tks_reply *reply, tks_delta_kind kind, tks_bytes text, size_t start) {
    tks_delta *last = reply->deltas.count ? &reply->deltas.items[reply->deltas.count - 1] : NULL;
    tks_delta made = {kind, kind >= TKS_DELTA_CALL ? reply->calls.count - 1 : 0,
                      tks_bytes_from(text, start)};
    if (last && last->kind == kind && last->call == made.call)
        last->text = tks_bytes_from(text, start - last->text.length);
    else if (made.text.length)
        TKS_PUSH(&reply->scope, reply->deltas, made);
}

static void emit(tks_reply *reply, tks_delta_kind kind, tks_reply_text *part) {
    add_delta(reply, kind, tks_text_bytes(part->text), part->emitted.length);
    part->emitted = tks_text_bytes(part->text);
}

/* ---- Content and reasoning ---- */

static void take_text_byte(tks_reply *reply, tks_input *in) {
    bool is_reasoning = reply->step == read_reasoning;
    tks_reply_text *part = is_reasoning ? &reply->reasoning : &reply->content;
    char byte = in->text[in->at++];
    tks_spend(in->scope, 1);
    if (byte == '\n' && !part->emitted.length && (is_reasoning || reply->follows_marker))
        part->text.count = 0;
    else
        TKS_PUSH(in->scope, part->text, byte);
    if (!tks_is_json_space((uint8_t)byte))
        emit(reply, is_reasoning ? TKS_DELTA_REASONING : TKS_DELTA_CONTENT, part);
}

static void note_marker(tks_reply *reply) {
    reply->follows_marker = true;
    if (!reply->content.emitted.length)
        reply->content.text.count = 0;
}

typedef struct marker_search {
    tks_bytes longest;
    bool undecided;
} marker_search;

static bool look_for(const tks_input *in, tks_bytes marker, marker_search *seen) {
    tks_match found = tks_match_at(in, in->at, marker);
    seen->undecided |= found == TKS_UNDECIDED && !in->last;
    if (found != TKS_YES || marker.length <= seen->longest.length)
        return false;
    seen->longest = marker;
    return true;
}

static bool look_for_trigger(const tks_reply *reply, const tks_input *in, marker_search *seen) {
    const tks_tool_request *request = reply->request;
    bool has_begun = reply->content.emitted.length || reply->calls.count;
    if (request->choice == TKS_CHOICE_NONE ||
        (request->format.layout == TKS_LAYOUT_ALONE && has_begun))
        return false;
    bool found = false;
    for (const char *const *trigger = request->format.trigger; *trigger; trigger++)
        found |= look_for(in, tks_bytes_of(*trigger), seen);
    return found;
}

static bool is_reasoning_begin(const tks_reply *reply, tks_bytes marker) {
    tks_bytes opener = tks_bytes_of(reply->request->format.reasoning_begin);
    return tks_bytes_start_with(opener, marker) &&
           !opener.data[marker.length + strspn(opener.data + marker.length, " \t\r\n")];
}

static tks_read_result read_content(tks_reply *reply, tks_input *in) {
    const tks_bytes_vec *markers = &reply->request->markers;
    while (in->at < in->end) {
        marker_search seen = {0};
        bool triggered = false;
        if (reply->starts_marker[(uint8_t)in->text[in->at]]) {
            triggered = look_for_trigger(reply, in, &seen);
            for (uint32_t i = 0; i < markers->count; i++)
                triggered &= !look_for(in, markers->items[i], &seen);
        }
        if (seen.undecided)
            break;
        if (triggered)
            return enter(reply, read_trigger);
        if (!seen.longest.length) {
            take_text_byte(reply, in);
            continue;
        }
        in->at += seen.longest.length;
        note_marker(reply);
        if (is_reasoning_begin(reply, seen.longest))
            return enter(reply, read_reasoning);
    }
    return TKS_WAITING;
}

static tks_read_result read_reasoning(tks_reply *reply, tks_input *in) {
    const tks_tool_request *request = reply->request;
    while (in->at < in->end) {
        marker_search seen = {0};
        bool ends = false;
        if (reply->starts_marker[(uint8_t)in->text[in->at]]) {
            if (!reply->reasoning.emitted.length)
                look_for(in, tks_bytes_of(request->format.reasoning_begin), &seen);
            ends = look_for(in, request->reasoning_end, &seen);
        }
        if (seen.undecided)
            break;
        in->at += seen.longest.length;
        if (!seen.longest.length)
            take_text_byte(reply, in);
        if (ends) {
            note_marker(reply);
            return enter(reply, read_content);
        }
    }
    return TKS_WAITING;
}

/* ---- The start of a call ---- */

static const tks_tool *tool_spelled(const tks_tool_request *request, tks_bytes name) {
    const tks_map_entry *entry = tks_map_find(&request->by_spelling, name.data, name.length);
    return entry ? entry->pointer : NULL;
}

/* A call of a tool that is not in the list is passed on, for the caller to answer with an error. */
static bool is_call(const tks_tool_request *request, tks_bytes name) {
    if (tool_spelled(request, name))
        return true;
    for (size_t i = 0; i < name.length; i++)
        if (!tks_is_alphanumeric(name.data[i]) && !(name.data[i] && strchr("_-.:/", name.data[i])))
            return false;
    return request->format.layout != TKS_LAYOUT_ALONE;
}

static tks_match match_begin(const tks_reply *reply, const tks_input *in,
                             tks_pattern_match *match) {
    const tks_tool_request *request = reply->request;
    size_t longest = request->longest_spelling;
    tks_match found = tks_match_any_pattern(in, request->format.begin, longest, match);
    if (found == TKS_NO)
        found = tks_match_any_pattern(in, request->format.also_begin, longest, match);
    return found == TKS_YES && !is_call(request, match->placeholders[TKS_PLACEHOLDER_NAME]) ? TKS_NO
                                                                                            : found;
}

static tks_read_result begin_arguments(tks_reply *reply) {
    const tks_tool_request *request = reply->request;
    if (request->style && tks_style_is_tagged(request->style))
        tks_tagged_begin(&reply->tagged, request->style, request->format.end);
    else
        tks_values_begin(&reply->values, request->style, &reply->arguments.text);
    return enter(reply, read_arguments);
}

static tks_read_result begin_call(tks_reply *reply, tks_input *in, const tks_pattern_match *match) {
    tks_bytes name = match->placeholders[TKS_PLACEHOLDER_NAME];
    const tks_tool *tool = tool_spelled(reply->request, name);
    tks_text id = {0};
    for (const char *pattern = reply->request->format.id; *pattern;) {
        tks_placeholder kind = tks_take_placeholder(&pattern);
        tks_bytes part = kind ? match->placeholders[kind] : (tks_bytes){pattern++, 1};
        tks_text_append(in->scope, &id, part.data, part.length);
    }
    name = tool ? tool->name : tks_copy_text(in->scope, name);
    TKS_PUSH(in->scope, reply->calls,
             (tks_tool_call){name, tks_text_bytes(id), TKS_LITERAL(""), false});
    add_delta(reply, TKS_DELTA_CALL, name, 0);
    reply->arguments = (tks_reply_text){0};
    note_marker(reply);
    in->at = match->end;
    tks_resolver_begin(&reply->resolver, tool);
    return tool && tool->grammar && !reply->unconstrained ? enter(reply, read_input_open)
                                                          : begin_arguments(reply);
}

static tks_read_result read_trigger(tks_reply *reply, tks_input *in) {
    const tks_tool_format *format = &reply->request->format;
    tks_pattern_match match = {.end = in->at};
    tks_match found = tks_match_pattern(in, format->open, 0, &match);
    if (found == TKS_YES)
        found = match_begin(reply, in, &match);
    if (found == TKS_YES)
        return begin_call(reply, in, &match);
    /* A lone bracket is more often content than a call that was cut off. */
    if (found == TKS_UNDECIDED && !(in->last && format->layout == TKS_LAYOUT_ALONE))
        return TKS_WAITING;
    reply->incomplete |= found == TKS_UNDECIDED;
    reply->step = read_content;
    take_text_byte(reply, in);
    return TKS_READING;
}

/* ---- Arguments ---- */

static void emit_arguments(tks_reply *reply, bool complete) {
    tks_tool_call *call = &reply->calls.items[reply->calls.count - 1];
    emit(reply, TKS_DELTA_ARGUMENTS, &reply->arguments);
    call->arguments = reply->arguments.emitted;
    call->complete = complete;
}

static tks_read_result give_up_call(tks_reply *reply) {
    reply->incomplete = true;
    return enter(reply, read_content);
}

static tks_read_result read_arguments(tks_reply *reply, tks_input *in) {
    const tks_style *style = reply->request->style;
    tks_read_result result = style && tks_style_is_tagged(style)
                                 ? tks_tagged_read(&reply->tagged, in)
                                 : tks_values_read(&reply->values, in);
    emit_arguments(reply, result == TKS_DONE);
    if (result == TKS_WAITING)
        return result;
    return result == TKS_DONE ? enter(reply, read_call_end) : give_up_call(reply);
}

/* No grammar constrained this reply, so its inputs are ordinary strings, with escapes. */
static tks_read_result read_input_as_string(tks_reply *reply, tks_input *in, size_t start) {
    reply->unconstrained = true;
    in->at = start;
    return begin_arguments(reply);
}

/* An *input* is the text for a tool that has a grammar. */
static tks_read_result read_input_open(tks_reply *reply, tks_input *in) {
    tks_skip_blanks(in);
    size_t start = in->at;
    tks_match found = tks_take_marker(in, reply->request->input_open);
    if (found == TKS_UNDECIDED)
        return TKS_WAITING;
    if (found == TKS_NO || !tks_resolver_validator(&reply->resolver))
        return read_input_as_string(reply, in, start);
    tks_matcher_reset(reply->resolver.validator);
    reply->input_start = reply->input_checked = in->at;
    return enter(reply, read_input);
}

/* The input ends at the first stop before which its grammar is complete. */
static tks_read_result read_input(tks_reply *reply, tks_input *in) {
    const tks_tool_request *request = reply->request;
    tks_type_resolver *resolver = &reply->resolver;
    size_t opened_at = reply->input_start - strlen(request->input_open);
    tks_match found = tks_seek_marker(in, tks_bytes_of(request->input_stop));
    bool fits = tks_resolver_accept(resolver, tks_text_since(in, reply->input_checked));
    reply->input_checked = in->at;
    if (!fits || (found == TKS_UNDECIDED && in->last))
        return read_input_as_string(reply, in, opened_at);
    if (found == TKS_UNDECIDED)
        return TKS_WAITING;
    if (!tks_matcher_is_complete(resolver->validator)) {
        in->at++;
        return TKS_READING;
    }
    tks_text_add(in->scope, resolver->out, "{\"input\":\"");
    tks_text_add_escaped(in->scope, resolver->out, tks_text_since(in, reply->input_start));
    tks_text_add(in->scope, resolver->out, "\"}");
    reply->input_may_go_on |= resolver->tool->grammar_kind == TKS_GRAMMAR_LARK &&
                              tks_resolver_accept(resolver, tks_bytes_of(request->input_stop));
    in->at += strlen(request->input_close);
    emit_arguments(reply, true);
    return enter(reply, read_call_end);
}

/* ---- After a call ---- */

static tks_read_result read_call_end(tks_reply *reply, tks_input *in) {
    const tks_tool_format *format = &reply->request->format;
    tks_pattern_match match = {.end = in->at};
    tks_match found = tks_match_pattern(in, format->end, 0, &match);
    if (found == TKS_NO)
        found = tks_match_any_pattern(in, format->also_end, 0, &match);
    if (found == TKS_UNDECIDED)
        return TKS_WAITING;
    /* The brace that closes a call is no content, even if its closing marker is missing. */
    if (found == TKS_NO && *format->end == '}')
        tks_match_pattern(in, "}", 0, &match);
    in->at = match.end;
    return found == TKS_YES ? enter(reply, read_after_call) : give_up_call(reply);
}

static tks_read_result read_in_section(tks_reply *reply, tks_input *in) {
    const tks_tool_format *format = &reply->request->format;
    tks_pattern_match match = {.end = in->at};
    tks_match found = tks_match_pattern(in, format->close, 0, &match);
    if (found == TKS_YES && match.end > in->at) {
        in->at = match.end;
        return enter(reply, read_content);
    }
    bool needs_close = found != TKS_YES;
    if (found != TKS_UNDECIDED)
        found = tks_match_pattern(in, format->separator, 0, &match);
    if (found == TKS_YES && match.end > in->at) {
        in->at = match.end;
        return TKS_READING;
    }
    if (found != TKS_UNDECIDED)
        found = match_begin(reply, in, &match);
    if (found == TKS_YES)
        return begin_call(reply, in, &match);
    if (found == TKS_UNDECIDED && (needs_close || !in->last))
        return TKS_WAITING;
    return needs_close ? give_up_call(reply) : enter(reply, read_content);
}

/* Where calls stand in free text, a separator is content unless another call follows it. */
static tks_read_result read_after_call(tks_reply *reply, tks_input *in) {
    const tks_tool_format *format = &reply->request->format;
    if (*format->open)
        return read_in_section(reply, in);
    tks_input ahead = *in;
    tks_pattern_match match = {.end = in->at};
    tks_match found = tks_match_pattern(in, format->separator, 0, &match);
    marker_search seen = {.undecided = found == TKS_UNDECIDED};
    bool triggered = false;
    for (ahead.at = match.end; found == TKS_YES && !triggered; ahead.at++) {
        triggered = look_for_trigger(reply, &ahead, &seen);
        if (triggered)
            in->at = ahead.at;
        else if (seen.undecided || ahead.at == in->end ||
                 !tks_is_json_space((uint8_t)in->text[ahead.at]) ||
                 ahead.at > match.end + strlen(format->separator))
            break;
    }
    return seen.undecided && !triggered && !in->last ? TKS_WAITING : enter(reply, read_content);
}

/* A stop outside any call shows that an input went on past the one at which it was ended. */
static bool cut_an_input(const tks_reply *reply) {
    const char *stop = reply->request->input_stop;
    tks_bytes visible = tks_bytes_of(stop + strspn(stop, " \t\r\n"));
    return reply->input_may_go_on &&
           (tks_bytes_contain(tks_text_bytes(reply->content.text), visible) ||
            tks_bytes_contain(tks_text_bytes(reply->reasoning.text), visible));
}

static void finish(tks_reply *reply) {
    reply->incomplete |= cut_an_input(reply);
    bool stopped = reply->step == read_call_end && reply->request->format.stops_at_end;
    reply->incomplete |= reply->step != read_content && !stopped;
    if (!reply->calls.count && !reply->incomplete &&
        (reply->content.emitted.length || !reply->follows_marker))
        emit(reply, TKS_DELTA_CONTENT, &reply->content);
}

static void run_steps(tks_scope *scope, void *argument) {
    (void)scope;
    tks_reply *reply = argument;
    while (reply->step(reply, &reply->input) == TKS_READING) {
    }
    if (reply->input.last)
        finish(reply);
}

void tks_reply_read(tks_reply *reply, tks_bytes text, bool last) {
    reply->input = (tks_input){&reply->scope, text.data, reply->input.at, text.length, last};
    reply->failed = tks_try(&reply->scope, run_steps, reply) != TKS_OK;
}
