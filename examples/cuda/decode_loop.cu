/* A small engine's decode loop, twice over: with the grammar resident on the GPU, and with masks
 * uploaded from the CPU. The seed is the same, so the two write the same text. */
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <string>
#include <toksieve/cuda.h>

enum { EOS = 256, WIDTH = 257, WORDS = (WIDTH + 31) / 32, CAPACITY = 256 };

static const char schema[] = R"({"type": "array", "minItems": 2, "maxItems": 4, "items": {
    "type": "object", "required": ["colour", "share"], "additionalProperties": false,
    "properties": {"colour": {"enum": ["red", "green", "grey"]},
                   "share": {"type": "integer", "minimum": 0, "maximum": 100}}}})";

static tks_error error;

static void check(tks_status status) {
    if (status)
        fprintf(stderr, "%s\n", error.message), exit(EXIT_FAILURE);
}

static void check(cudaError_t status) {
    if (status)
        fprintf(stderr, "%s\n", cudaGetErrorString(status)), exit(EXIT_FAILURE);
}

/* What the model and toksieve share, for a batch of one row. */
struct memory {
    float logits[WIDTH];
    uint32_t mask[WORDS];
    int32_t tokens[CAPACITY], position, status, next_token;
};

struct engine {
    memory *gpu;
    cudaStream_t stream;
    tks_device_batch *batch;
    tks_sampler *sampler;
    tks_grammar *grammar;
};

/* Stands for a forward pass, which reads its input on the device too. */
__global__ void model(memory *gpu) {
    gpu->logits[threadIdx.x] = 3 * sinf(threadIdx.x * (gpu->next_token + 0.37F * gpu->position));
}

static void start_request(const engine &e, const tks_grammar *grammar) {
    const int32_t prompt[] = {'G', 'o', ':'};
    tks_device_row row;
    tks_device_row_init(&row, sizeof row);
    row.grammar = grammar;
    row.sampler = e.sampler;
    row.prompt = prompt;
    row.prompt_length = sizeof prompt / sizeof *prompt;
    check(tks_device_set_row(e.batch, 0, &row, e.stream, &error));
}

static void step(const engine &e, const tks_mask_rows *masks) {
    const tks_logit_rows logits = {e.gpu->logits, TKS_DTYPE_F32, 1, WIDTH, WIDTH};
    model<<<1, WIDTH, 0, e.stream>>>(e.gpu);
    check(tks_device_step(e.batch, &logits, masks, e.stream, &error));
}

static memory read_back(const engine &e) {
    memory host;
    check(cudaMemcpyAsync(&host, e.gpu, sizeof host, cudaMemcpyDeviceToHost, e.stream));
    check(cudaStreamSynchronize(e.stream));
    if (host.status > 0)
        fprintf(stderr, "the row failed with status %d\n", host.status), exit(EXIT_FAILURE);
    return host;
}

static std::string text_of(const memory &host) {
    std::string text;
    for (int32_t at = 0; at <= host.position && host.tokens[at] != EOS; at++)
        text += (char)host.tokens[at];
    return text;
}

/* One graph is a whole step. The host looks in now and then, and a finished row only pads. */
static std::string decode_resident(const engine &e) {
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    check(cudaStreamBeginCapture(e.stream, cudaStreamCaptureModeGlobal));
    step(e, nullptr);
    check(cudaStreamEndCapture(e.stream, &graph));
    check(cudaGraphInstantiate(&replay, graph));

    start_request(e, e.grammar);
    memory host;
    do {
        for (int i = 0; i < 32; i++)
            check(cudaGraphLaunch(replay, e.stream));
        host = read_back(e);
    } while (host.status == TKS_ROW_RUNNING);
    check(cudaGraphExecDestroy(replay));
    check(cudaGraphDestroy(graph));
    return text_of(host);
}

/* The engine keeps a matcher of its own, and waits for every token. */
static std::string decode_with_uploads(const engine &e) {
    tks_matcher *matcher;
    check(tks_matcher_new(e.grammar, nullptr, &matcher, &error));
    const tks_mask_rows masks = {e.gpu->mask, WORDS, WORDS};
    start_request(e, nullptr);
    memory host;
    do {
        check(tks_matcher_fill(matcher, host.mask, WORDS, nullptr, &error));
        check(cudaMemcpyAsync(e.gpu->mask, host.mask, sizeof host.mask, cudaMemcpyHostToDevice,
                              e.stream));
        step(e, &masks);
        host = read_back(e);
        check(tks_matcher_accept(matcher, host.next_token, &error));
    } while (!tks_matcher_is_terminated(matcher));
    tks_matcher_free(matcher);
    return text_of(host);
}

/* A token for each byte, and EOS. */
static tks_vocab *byte_vocab() {
    char bytes[WIDTH];
    tks_bytes pieces[WIDTH];
    for (int id = 0; id < WIDTH; id++)
        pieces[id] = {&(bytes[id] = (char)id), id != EOS};
    const int32_t eos = EOS;
    tks_vocab_options options;
    tks_vocab_options_init(&options, sizeof options);
    options.eos_ids = &eos;
    options.eos_count = 1;
    tks_vocab *vocab;
    check(tks_vocab_new(pieces, WIDTH, &options, &vocab, &error));
    return vocab;
}

int main() {
    engine e;
    tks_device *device;
    check(tks_cuda_open(0, &device, &error));
    check(cudaStreamCreate(&e.stream));
    check(cudaMalloc(&e.gpu, sizeof *e.gpu));

    tks_vocab *vocab = byte_vocab();
    tks_grammar_options compact;
    tks_grammar_options_init(&compact, sizeof compact);
    compact.max_whitespace = 0;
    check(tks_grammar_compile(vocab, TKS_GRAMMAR_JSON_SCHEMA, schema, sizeof schema - 1, &compact,
                              &e.grammar, &error));
    tks_sampler_options settings;
    tks_sampler_options_init(&settings, sizeof settings);
    settings.top_p = 0.95F;
    settings.seed = 1;
    settings.has_seed = true;
    check(tks_sampler_new(&settings, &e.sampler, &error));
    const tks_device_buffers buffers = {e.gpu->tokens, CAPACITY, &e.gpu->position, &e.gpu->status,
                                        &e.gpu->next_token};
    check(tks_device_batch_new(device, vocab, nullptr, &buffers, &e.batch, &error));

    std::string resident = decode_resident(e);
    std::string uploaded = decode_with_uploads(e);
    printf("resident: %s\nuploaded: %s\n", resident.c_str(), uploaded.c_str());

    tks_device_batch_free(e.batch);
    tks_sampler_free(e.sampler);
    tks_grammar_free(e.grammar);
    tks_vocab_free(vocab);
    tks_device_free(device);
    check(cudaFree(e.gpu));
    return resident == uploaded ? EXIT_SUCCESS : EXIT_FAILURE;
}
