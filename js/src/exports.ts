// The C functions that the package calls. The build exports just those that are listed here.

/** An address in the module's memory, which never passes 2 GiB, so it is never negative. */
export type Pointer = number;
export type Status = number;
/** C's bool. */
export type Flag = number;

type P = Pointer;

/** A function that returns a struct takes its address first. */
export interface Exports {
  memory: WebAssembly.Memory;
  _initialize(): void;

  tks_malloc(bytes: number): P;
  tks_calloc(count: number, size: number): P;
  tks_free(memory: P): void;
  tks_js_fields(): P;
  tks_js_stack_position(): P;
  tks_js_list_allowed(mask: P, words: number, width: number, ids: P, capacity: number): number;

  tks_version(): P;
  tks_status_name(status: Status): P;

  tks_vocab_options_init(options: P, size: number): void;
  tks_vocab_new(pieces: P, count: number, options: P, vocab: P, error: P): Status;
  tks_vocab_from_memory(data: P, length: number, options: P, vocab: P, error: P): Status;
  tks_vocab_free(vocab: P): void;
  tks_vocab_clear_cache(vocab: P): void;
  tks_vocab_token_count(vocab: P): number;
  tks_vocab_width(vocab: P): number;
  tks_vocab_drops_leading_space(vocab: P): Flag;
  tks_vocab_piece(result: P, vocab: P, token: number): void;
  tks_vocab_is_control(vocab: P, token: number): Flag;
  tks_vocab_eos_ids(vocab: P, count: P): P;

  tks_grammar_options_init(options: P, size: number): void;
  tks_grammar_compile(
    vocab: P,
    kind: number,
    source: P,
    length: number,
    options: P,
    grammar: P,
    error: P,
  ): Status;
  tks_grammar_stack_machine(
    vocab: P,
    pops: P,
    pushes: P,
    minDepth: P,
    count: number,
    finalDepth: number,
    grammar: P,
    error: P,
  ): Status;
  tks_grammar_free(grammar: P): void;
  tks_grammar_drop(grammar: P, index: number): P;
  tks_grammar_warning(grammar: P, index: number): P;
  tks_grammar_min_tokens(grammar: P, tokens: P, error: P): Status;
  tks_grammar_examples(
    grammar: P,
    source: P,
    count: number,
    seed: bigint,
    maxTokens: number,
    texts: P,
    error: P,
  ): Status;
  tks_examples_free(texts: P): void;

  tks_matcher_options_init(options: P, size: number): void;
  tks_matcher_new(grammar: P, options: P, matcher: P, error: P): Status;
  tks_matcher_copy(matcher: P, copy: P, error: P): Status;
  tks_matcher_free(matcher: P): void;
  tks_matcher_fill(matcher: P, mask: P, words: number, constrains: P, error: P): Status;
  tks_matcher_fill_drafts(
    matcher: P,
    drafts: P,
    parents: P,
    count: number,
    masks: P,
    words: number,
    error: P,
  ): Status;
  tks_matcher_accept(matcher: P, token: number, error: P): Status;
  tks_matcher_accept_text(matcher: P, text: P, length: number, error: P): Status;
  tks_matcher_rollback(matcher: P, count: number, error: P): Status;
  tks_matcher_reset(matcher: P): void;
  tks_matcher_is_complete(matcher: P): Flag;
  tks_matcher_is_terminated(matcher: P): Flag;
  tks_matcher_forced_by_budget(matcher: P): Flag;
  tks_matcher_forced_bytes(matcher: P, bytes: P, capacity: number, length: P, error: P): Status;
  tks_matcher_forced_tokens(matcher: P, tokens: P, capacity: number, count: P, error: P): Status;
  tks_matcher_explain(
    matcher: P,
    source: P,
    text: P,
    length: number,
    explanation: P,
    error: P,
  ): Status;
  tks_explanation_free(explanation: P): void;

  tks_apply_mask(logits: P, masks: P, error: P): Status;

  tks_sampler_options_init(options: P, size: number): void;
  tks_sampler_new(options: P, sampler: P, error: P): Status;
  tks_sampler_copy(sampler: P, copy: P, error: P): Status;
  tks_sampler_free(sampler: P): void;
  tks_sampler_seed(sampler: P): bigint;
  tks_sampler_step(sampler: P): bigint;
  tks_sampler_sample(sampler: P, row: P, step: bigint, token: P, error: P): Status;
  tks_sampler_probabilities(sampler: P, row: P, step: bigint, probabilities: P, error: P): Status;
  tks_sampler_logprob(sampler: P): number;
  tks_sampler_top_logprobs(sampler: P, count: P): P;
  tks_sampler_accept(sampler: P, token: number, error: P): Status;
  tks_sampler_set_prompt(sampler: P, tokens: P, count: number, error: P): Status;
  tks_sampler_rollback(sampler: P, count: number, error: P): Status;
  tks_sampler_reset(sampler: P): void;

  tks_batch_new(options: P, batch: P, error: P): Status;
  tks_batch_free(batch: P): void;
  tks_batch_step(batch: P, sequences: P, logits: P, masks: P, results: P, error: P): Status;
  tks_batch_error(batch: P, row: number): P;

  tks_beam_options_init(options: P, size: number): void;
  tks_beams_new(start: P, options: P, beams: P, error: P): Status;
  tks_beams_free(beams: P): void;
  tks_beams_step(beams: P, batch: P, logits: P, tokens: P, parents: P, error: P): Status;
  tks_beams_live_count(beams: P): number;
  tks_beams_finished_count(beams: P): number;
  tks_beams_live(beams: P, index: number, beam: P, tokens: P, capacity: number, error: P): Status;
  tks_beams_finished(
    beams: P,
    index: number,
    beam: P,
    tokens: P,
    capacity: number,
    error: P,
  ): Status;

  tks_tool_format_name(index: number): P;
  tks_tool_format_from_template(text: P, length: number, name: P, error: P): Status;
  tks_tools_new(request: P, length: number, tools: P, error: P): Status;
  tks_tools_free(tools: P): void;
  tks_tools_tag(tools: P, text: P, capacity: number, length: P, error: P): Status;
  tks_reply_parser_new(tools: P, parser: P, error: P): Status;
  tks_reply_parser_free(parser: P): void;
  tks_reply_parser_feed(parser: P, text: P, length: number, last: Flag, error: P): Status;
  tks_reply_parser_delta(parser: P, index: number, delta: P): Flag;
  tks_reply_parser_reasoning(result: P, parser: P): void;
  tks_reply_parser_content(result: P, parser: P): void;
  tks_reply_parser_call(parser: P, index: number, call: P): Flag;
  tks_reply_parser_is_complete(parser: P): Flag;

  tks_js_webgpu_fields(): P;
  tks_wgsl_module(): P;
  tks_js_shader_name(index: number): P;
  tks_js_binding_type(binding: number): P;
  tks_js_gpu_new(
    device: number,
    bindingBytes: number,
    alignment: number,
    invocations: number,
    storageBuffers: number,
    gpu: P,
    error: P,
  ): Status;
  tks_js_selftest_record(gpu: P, encoder: number, buffer: P, error: P): Status;
  tks_js_selftest_check(cases: P, error: P): Status;
  tks_device_free(gpu: P): void;
  tks_device_apply_mask(gpu: P, logits: P, masks: P, encoder: number, error: P): Status;
  tks_device_batch_options_init(options: P, size: number): void;
  tks_js_batch_new(
    gpu: P,
    vocab: P,
    options: P,
    buffers: P,
    encoder: number,
    batch: P,
    error: P,
  ): Status;
  tks_device_batch_free(batch: P): void;
  tks_js_row_is_hosted(batch: P, row: number): Flag;
  tks_device_row_init(row: P, size: number): void;
  tks_device_set_row(batch: P, row: number, settings: P, encoder: number, error: P): Status;
  tks_device_step(batch: P, logits: P, masks: P, encoder: number, error: P): Status;
  tks_wgsl_upload_mask(batch: P, row: number, token: number, encoder: number, error: P): Status;
}
