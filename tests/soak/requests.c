#include "requests.h"

#include "base/error.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PIECE_BYTES = 12, MAX_DEPTH = 2, MAX_PROPERTIES = 4 };

uint32_t random_below(uint64_t *state, uint32_t bound) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((*state >> 32) * bound >> 32);
}

static size_t invent_piece(uint64_t *random, char piece[PIECE_BYTES]) {
    const char *alphabet = random_below(random, 8) ? "abcdefghijklmnopqrstuvwxyz_"
                                                   : "\"\"\",,::{}[]-.0123456789AZ\\n ";
    size_t length = 2 + random_below(random, alphabet[0] == 'a' ? 7 : 3);
    for (size_t i = 0; i < length; i++)
        piece[i] = alphabet[random_below(random, (uint32_t)strlen(alphabet))];
    if (random_below(random, 3) == 0)
        piece[0] = ' ';
    return length;
}

tks_status invent_vocab(size_t size, size_t cache_bytes, tks_vocab **vocab, tks_error *error) {
    tks_bytes *pieces = calloc(size, sizeof *pieces + PIECE_BYTES);
    if (!pieces)
        return tks_report_no_memory(error);
    uint64_t random = 1;
    for (size_t id = 0; id < size; id++) {
        char *piece = (char *)(pieces + size) + id * PIECE_BYTES;
        piece[0] = (char)id;
        pieces[id] = (tks_bytes){piece, id < 256 ? 1 : invent_piece(&random, piece)};
    }
    const int32_t eos = (int32_t)size - 1;
    tks_vocab_options options;
    tks_vocab_options_init(&options, sizeof options);
    options.eos_ids = &eos;
    options.eos_count = 1;
    options.cache_bytes = cache_bytes;
    tks_status status = tks_vocab_new(pieces, size, &options, vocab, error);
    free(pieces);
    return status;
}

TKS_PRINTF(2) static void put(schema *out, const char *format, ...) {
    va_list list;
    va_start(list, format);
    out->length +=
        (size_t)vsnprintf(out->text + out->length, sizeof out->text - out->length, format, list);
    va_end(list);
}

static void put_value(schema *out, int depth);

static void put_object(schema *out, uint64_t first_key, int depth) {
    put(out, "{\"type\":\"object\",\"required\":[\"k%llu\"],\"additionalProperties\":%s,",
        (unsigned long long)first_key, random_below(&out->random, 2) ? "true" : "false");
    put(out, "\"properties\":{");
    for (uint32_t i = 0, count = 1 + random_below(&out->random, MAX_PROPERTIES); i < count; i++) {
        put(out, "%s\"k%llu\":", i ? "," : "", (unsigned long long)first_key + i);
        put_value(out, depth);
    }
    put(out, "}}");
}

static void put_value(schema *out, int depth) {
    static const char formats[][12] = {"date", "date-time", "uuid", "ipv4", "email"};
    uint32_t n = random_below(&out->random, 1000000);
    switch (random_below(&out->random, depth < MAX_DEPTH ? 9 : 6)) {
    case 0:
        put(out, "{\"type\":\"string\",\"minLength\":%u,\"maxLength\":%u}", n % 3, 3 + n % 200);
        break;
    case 1:
        put(out, "{\"type\":\"string\",\"pattern\":\"^[a-%c]+-%u$\"}", 'b' + n % 25, n);
        break;
    case 2:
        put(out, "{\"type\":\"string\",\"format\":\"%s\"}", formats[n % 5]);
        break;
    case 3:
        put(out, "{\"type\":\"integer\",\"minimum\":-%u,\"maximum\":%u}", n % 1000 + 1, n);
        break;
    case 4:
        put(out, "{\"enum\":[\"red%u\",\"green\",%u,null]}", n, n);
        break;
    case 5:
        out->refused |= n % 20 == 0;
        put(out, n % 20 ? "{\"type\":\"number\"}" : "{\"pattern\":\"(a)\\\\1\"}");
        break;
    case 6:
        put(out, "{\"type\":\"array\",\"maxItems\":%u,\"items\":", 1 + n % 9);
        put_value(out, depth + 1);
        put(out, "}");
        break;
    case 7:
        put(out, "{\"anyOf\":[{\"type\":\"boolean\"},");
        put_value(out, depth + 1);
        put(out, "]}");
        break;
    default:
        put_object(out, n, depth + 1);
    }
}

void invent_schema(uint64_t number, schema *out) {
    out->length = 0;
    out->random = (number + 1) * 0x9E3779B97F4A7C15U;
    out->random ^= out->random >> 29;
    out->refused = false;
    put_object(out, number, 0);
}
