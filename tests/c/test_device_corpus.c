/* Follows real schemas' texts with a real vocabulary, and checks each resident mask against the
 * CPU's. $TKS_CORPUS names a file of JSON lines with "grammar" and "accept", and $TKS_TOKENIZER a
 * tokenizer whose token $TKS_EOS serves as EOS. Every schema is loaded, and $TKS_TEXTS of them are
 * followed. With $TKS_SPARE, each row has max_tokens, that many more than its grammar needs.
 * $TKS_CACHE is the size of the mask cache. tests/python/check_resident.py sets them all. */
#include "device_follower.h"

#include "base/json_reader.h"
#include <stdio.h>
#include <stdlib.h>

typedef struct survey {
    follower follower;
    tks_bytes line;
    size_t resident, followed, to_follow;
    const char *spare;
    figures uploads;
} survey;

static void survey_line(tks_scope *scope, void *argument) {
    survey *s = argument;
    const tks_json *root = tks_json_parse(scope, s->line);
    const tks_json *texts = tks_json_get(root, "accept");
    tks_bytes source = tks_json_text(tks_json_get(root, "grammar"));
    tks_grammar_options options;
    tks_grammar *grammar;
    tks_device_grammar_info info;
    tks_grammar_options_init(&options, sizeof options);
    options.key_order = tks_json_get(root, "any_order") ? TKS_KEY_ORDER_ANY : TKS_KEY_ORDER_SCHEMA;
    tks_grammar_kind kind =
        tks_json_get(root, "is_tag") ? TKS_GRAMMAR_STRUCTURAL_TAG : TKS_GRAMMAR_JSON_SCHEMA;
    follower *f = &s->follower;
    if (tks_grammar_compile(f->vocab, kind, source.data, source.length, &options, &grammar, NULL))
        return;
    rig_ok(tks_device_load(f->rig.batch, grammar, &info, NULL, &error));
    figures_add(&s->uploads, info.bytes);
    bool follows = info.resident && texts->count && s->followed < s->to_follow;
    if (s->spare) {
        rig_ok(tks_grammar_min_tokens(grammar, &f->max_tokens, &error));
        f->max_tokens += (uint32_t)strtoul(s->spare, NULL, 10);
    }
    if (s->spare || follows)
        info.resident = follower_start(f, grammar);
    s->resident += info.resident;
    if (follows && info.resident) {
        follower_read(f, grammar, tks_json_text(&texts->items[0]), s->line);
        s->followed++;
    }
    tks_grammar_free(grammar);
}

static void summarize(const char *name, figures list) {
    printf("%s: median %u, mean %u, p99 %u, most %u\n", name, figures_percentile(list, 50),
           figures_mean(list), figures_percentile(list, 99), figures_percentile(list, 100));
}

static tks_vocab *read_vocab(const char *path, int32_t eos) {
    tks_vocab_options options;
    tks_vocab *vocab;
    tks_vocab_options_init(&options, sizeof options);
    options.eos_ids = &eos;
    options.eos_count = 1;
    rig_ok(tks_vocab_from_file(path, &options, &vocab, &error));
    return vocab;
}

static void resident_masks_equal_the_cpus(void **state) {
    (void)state;
    const char *corpus = getenv("TKS_CORPUS");
    const char *texts = getenv("TKS_TEXTS");
    const char *most_hosted = getenv("TKS_MOST_HOSTED");
    const char *eos = getenv("TKS_EOS");
    const char *cache = getenv("TKS_CACHE");
    if (!corpus || !texts || !most_hosted || !eos || !cache) {
        fail_msg("run this through tests/python/check_resident.py");
        return;
    }
    FILE *file = fopen(corpus, "r");
    assert_non_null(file);
    tks_vocab *vocab = read_vocab(getenv("TKS_TOKENIZER"), (int32_t)strtol(eos, NULL, 10));
    survey s = {.follower = follower_open(vocab, strtoul(cache, NULL, 10)),
                .to_follow = strtoul(texts, NULL, 10),
                .spare = getenv("TKS_SPARE")};
    follower *f = &s.follower;
    f->shortens = 40;
    char *line = NULL;
    size_t room = 0;
    for (ssize_t length; (length = getline(&line, &room, file)) > 0;) {
        s.line = (tks_bytes){line, (size_t)length};
        rig_ok(tks_scope_run(UINT64_MAX, survey_line, &s, &error));
    }
    printf("%zu of %zu grammars resident; %zu masks equal along %zu texts\n", s.resident,
           s.uploads.count, f->steps.count, s.followed);
    assert_true(f->steps.count > 0 && s.followed == s.to_follow);
    assert_true(s.uploads.count - s.resident <= strtoul(most_hosted, NULL, 10));
    printf("masks that took a walk: %u%%\n", follower_misses(f));
    summarize("basic blocks on the shim's longest path for it", f->steps);
    if (s.spare)
        printf("max_tokens narrowed %zu of the texts\n", f->narrowed);
    summarize("bytes uploaded for a grammar", s.uploads);
    free(s.uploads.items);
    free(line);
    fclose(file);
    follower_close(f);
    tks_vocab_free(vocab);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(resident_masks_equal_the_cpus)};
    return rig_run(tests, 1);
}
