// Sequences whose sampler and history stay on the GPU, so that only their tokens are read back.

import { call } from "../call.js";
import { ArgumentError, errorOf, LimitError, type ToksieveError } from "../errors.js";
import { Grammar } from "../grammar.js";
import { addressOf, Handle } from "../handle.js";
import { Sampler } from "../sampler.js";
import { int32List, integer, optionsOf, type Tokens } from "../values.js";
import { Vocab } from "../vocab.js";
import { type Outcome, type Span, submit, submitAndRead } from "./driver.js";
import { checkClass, Gpu, type GpuLogits, putLogits } from "./gpu.js";
import { GpuCall } from "./host.js";

export interface GpuBatchOptions {
  /** 1 by default. */
  rows?: number;
  /** The most tokens in a row, with its prompt; 4,096 by default. */
  capacity?: number;
  /** The most biases and bans in a row; 1,024 by default. 0 also refuses penalties. */
  maxEdits?: number;
  /** The most that a resident grammar takes; 64 MiB by default. */
  grammarBytes?: number;
  /** Refuse a grammar whose masks would come from the CPU. */
  residentOnly?: boolean;
}

export interface RowOptions {
  grammar?: Grammar;
  /** The row takes its settings and seed, and not its history. */
  sampler?: Sampler;
  /** Only penalties read it. */
  prompt?: Tokens;
  /** The sampler's step for the first token; 0 by default. */
  firstStep?: number | bigint;
  /** As a matcher's. It must fit in the capacity, after the prompt. */
  maxTokens?: number;
}

export interface RowResult {
  /** Those that were chosen since the latest read. */
  tokens: number[];
  /** "finished" is after EOS, and "full" when a step found no room. */
  status: "running" | "finished" | "full" | "empty" | "failed";
  /** Whether `maxTokens` had a part in the text of a finished row. */
  forcedByBudget: boolean;
  /** Why the row failed. The other rows go on. */
  error?: ToksieveError;
}

/** TKS_ROW_RUNNING and the others, negated. */
const STATUSES = ["running", "finished", "full", "empty", "finished"] as const;
const FORCED_BY_BUDGET = -4;
/** What a row that is not running writes. No token has this id. */
const PAD_ID = -1;
const WORD = 4;

/** What the host knows of a row. */
interface Row {
  /** Of the prompt and the tokens that have been read. */
  length: number;
  unreadSteps: number;
  masksComeFromCpu: boolean;
}

const emptyRow = (): Row => ({ length: 0, unreadSteps: 0, masksComeFromCpu: false });

function resultOf(code: number, tokens: number[]): RowResult {
  const forcedByBudget = code === FORCED_BY_BUDGET;
  if (code <= 0) return { tokens, status: STATUSES[-code], forcedByBudget };
  const status = call((each) => each.statusName(code));
  const hint =
    status === "argument"
      ? ", as when a grammar that is not resident gets a second step before a read"
      : "";
  return {
    tokens,
    status: "failed",
    forcedByBudget,
    error: errorOf(status, `the row failed with the status ${status}${hint}`),
  };
}

export class GpuBatch extends Handle {
  /** An i32 for each row: its latest token, or -1 if it is not running. A model can read it. */
  readonly nextTokens: GPUBuffer;
  readonly #device: GPUDevice;
  readonly #buffers: Record<"tokens" | "positions" | "statuses", GPUBuffer>;
  readonly #width: number;
  readonly #capacity: number;
  readonly #rows: Row[];
  /** The first error of the work that was submitted without a wait. */
  #outcome: Outcome;
  #isReading = false;

  /** Every row starts empty. */
  constructor(gpu: Gpu, vocab: Vocab, options: GpuBatchOptions = {}) {
    const { capacity = 4096, ...others } = optionsOf(options);
    const rows = integer(others.rows ?? 1, "rows", 1);
    const length = integer(capacity, "capacity", 1);
    addressOf(gpu, Gpu, "gpu");
    if (WORD * rows * length > gpu.device.limits.maxBufferSize) {
      throw new LimitError(
        `${rows} rows of ${length} tokens do not fit the device's maxBufferSize`,
      );
    }
    let address = 0;
    const buffers = {} as Record<"tokens" | "positions" | "statuses" | "next_tokens", GPUBuffer>;
    const outcome = submit(gpu.device, (encoder) =>
      GpuCall.run((call, host) => {
        const settings = call.options("tks_device_batch_options", others).set("pad_id", PAD_ID);
        const ranges = call.newStruct("tks_device_buffers").set("capacity", length);
        for (const name of ["tokens", "positions", "statuses", "next_tokens"] as const) {
          buffers[name] = gpu.driver.newBuffer(
            name,
            WORD * rows * (name === "tokens" ? length : 1),
          );
          ranges.set(name, host.range(buffers[name]));
        }
        const tokenizer = addressOf(vocab, Vocab, "vocab");
        address = call.result(
          call.c.tks_js_batch_new(
            gpu.address,
            tokenizer,
            settings.address,
            ranges.address,
            host.lend(encoder),
            call.out,
            call.error,
          ),
        );
      }),
    );
    super(address, "tks_device_batch_free");
    this.nextTokens = buffers.next_tokens;
    this.#device = gpu.device;
    this.#buffers = buffers;
    this.#width = vocab.width;
    this.#capacity = length;
    this.#rows = Array.from({ length: rows }, emptyRow);
    this.#outcome = outcome;
  }

  /**
   * Starts a sequence in a row, or empties it with null. A resident row needs nothing from the CPU.
   * Any other needs a `read` after each step.
   */
  setRow(index: number, options: RowOptions | null): { resident: boolean } {
    const at = integer(index, "index", 0, this.#rows.length - 1);
    const { grammar, sampler, prompt, ...others } = optionsOf(options ?? {});
    const ids = int32List(prompt ?? [], "prompt");
    integer(others.maxTokens ?? 1, "maxTokens", 1); // in C, 0 means no budget
    const row = { ...emptyRow(), length: ids.length };
    this.#submit((encoder) =>
      GpuCall.run((call, host) => {
        const settings = call.options("tks_device_row", { ...others, prompt: ids });
        if (sampler) settings.set("sampler", addressOf(sampler, Sampler, "sampler"));
        if (grammar) settings.set("grammar", addressOf(grammar, Grammar, "grammar"));
        call.check(
          call.c.tks_device_set_row(
            this.address,
            at,
            options ? settings.address : 0,
            host.lend(encoder),
            call.error,
          ),
        );
        row.masksComeFromCpu = !!call.c.tks_js_row_is_hosted(this.address, at);
      }),
    );
    this.#rows[at] = row;
    return { resident: !row.masksComeFromCpu };
  }

  /**
   * Records a step of every row, and reads nothing. The logits stay as they are. Submit the encoder
   * before any other call on this batch but `step`.
   */
  step(logits: GpuLogits, encoder: GPUCommandEncoder): void {
    checkClass(encoder, "encoder", "GPUCommandEncoder");
    GpuCall.run((call, host) => {
      const rows = putLogits(host, logits, this.#rows.length, this.#width);
      call.check(call.c.tks_device_step(this.address, rows, 0, host.lend(encoder), call.error));
    });
    for (const row of this.#rows) row.unreadSteps++;
  }

  /** Waits for the steps that were submitted, and gives each row's new tokens. */
  read(): Promise<RowResult[]> {
    return this.#read();
  }

  /** A step and a read in one submission, so a running row gets one token. */
  sample(logits: GpuLogits): Promise<RowResult[]> {
    return this.#read((encoder) => this.step(logits, encoder));
  }

  #submit(record: (encoder: GPUCommandEncoder) => void): void {
    const outcome = submit(this.#device, record);
    this.#outcome = this.#outcome.then((earlier) => earlier ?? outcome);
  }

  /** The statuses, the positions, and the places where each row's unread steps may have written. */
  #spans(): Span[] {
    const { tokens, positions, statuses } = this.#buffers;
    const written = this.#rows.map(({ length, unreadSteps }, index) => ({
      buffer: tokens,
      offset: WORD * (index * this.#capacity + length),
      size: WORD * Math.min(unreadSteps, this.#capacity - length),
    }));
    return [
      ...[statuses, positions].map((buffer) => ({ buffer, offset: 0, size: buffer.size })),
      ...written,
    ];
  }

  async #read(record?: (encoder: GPUCommandEncoder) => void): Promise<RowResult[]> {
    void this.address;
    if (this.#isReading) throw new ArgumentError("await the latest read or sample before the next");
    this.#isReading = true;
    try {
      // A row may be replaced while this waits.
      const rows = [...this.#rows];
      let spans: Span[] = [];
      let steps: number[] = [];
      const words = await submitAndRead(this.#device, (encoder) => {
        record?.(encoder);
        [spans, steps] = [this.#spans(), rows.map((row) => row.unreadSteps)];
        return spans;
      });
      const error = await this.#outcome;
      if (error) throw error;
      let at = 2 * rows.length;
      const results = rows.map((row, index) => {
        const places = spans[2 + index].size / WORD;
        const count = Math.min(places, words[rows.length + index] + 1 - row.length);
        const tokens = [...words.subarray(at, at + count)].filter((token) => token !== PAD_ID);
        at += places;
        row.length += tokens.length;
        row.unreadSteps -= steps[index];
        return resultOf(words[index], tokens);
      });
      this.#uploadMasks(rows, results);
      return results;
    } finally {
      this.#isReading = false;
    }
  }

  /** Moves on the grammars that the CPU runs, so their masks are ready when the next logits are. */
  #uploadMasks(rows: Row[], results: RowResult[]): void {
    const due = [...rows.keys()].filter((index) => {
      const { status, tokens } = results[index];
      const isCurrent = rows[index] === this.#rows[index];
      return isCurrent && rows[index].masksComeFromCpu && status === "running" && tokens.length > 0;
    });
    if (due.length === 0) return;
    this.#submit((encoder) =>
      GpuCall.run((call, host) => {
        for (const index of due) {
          const [token] = results[index].tokens;
          if (
            !call.c.tks_wgsl_upload_mask(this.address, index, token, host.lend(encoder), call.error)
          )
            continue;
          Object.assign(results[index], { status: "failed", error: call.faultAt(call.error) });
        }
      }),
    );
  }
}
