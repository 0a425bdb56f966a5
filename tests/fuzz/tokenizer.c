/* Fuzzes the readers of tokenizer.json, tiktoken and GGUF files, and the indexes of what loads. */
#include <toksieve/toksieve.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tks_vocab_options options;
    tks_vocab_options_init(&options, sizeof options);
    options.eos_ids = (const int32_t[]){0};
    options.eos_count = size % 2;
    tks_vocab *vocab = NULL;
    tks_vocab_from_memory((const char *)data, size, &options, &vocab, NULL);
    tks_vocab_free(vocab);
    return 0;
}
