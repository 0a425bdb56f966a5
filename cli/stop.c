#include "stop.h"

#include "base/utf8.h"
#include "show.h"

typedef struct {
    bool bytes[256];
    bool end; /* the text may end here */
    char forced[48];
    size_t forced_length;
} expectation;

static void expect_at(job *self, size_t offset, expectation *expected) {
    tks_matcher *matcher = self->matcher;
    tks_error *error = &self->error;
    tks_matcher_reset(matcher);
    job_require(self, tks_matcher_accept_text(matcher, self->text.data, offset, error));
    job_require(self, tks_matcher_next_bytes(matcher, expected->bytes, error));
    job_require(self, tks_matcher_forced_bytes(matcher, expected->forced, sizeof expected->forced,
                                               &expected->forced_length, error));
    expected->end = tks_matcher_is_complete(matcher);
}

typedef struct {
    uint8_t first, last;
} byte_range;

/* Ranges of three bytes or more, and single bytes. Returns how many. */
static size_t find_ranges(const bool bytes[256], byte_range ranges[256]) {
    size_t count = 0;
    for (size_t first = 0; first < 256; first++) {
        if (!bytes[first])
            continue;
        size_t last = first;
        while (last < 255 && bytes[last + 1])
            last++;
        if (last == first + 1)
            last = first;
        ranges[count++] = (byte_range){(uint8_t)first, (uint8_t)last};
        first = last;
    }
    return count;
}

static void show_in_quotes(tks_bytes bytes) {
    putchar('\'');
    show_text(stdout, bytes);
    putchar('\'');
}

static void show_byte(uint8_t byte) {
    show_in_quotes((tks_bytes){(const char *)&byte, 1});
}

static void show_choices(const expectation *expected) {
    byte_range ranges[256];
    size_t range_count = find_ranges(expected->bytes, ranges);
    size_t count = range_count + expected->end;
    if (!count)
        printf("a token that the grammar names");
    for (size_t i = 0; i < count; i++) {
        if (i)
            fputs(i + 1 < count ? ", " : " or ", stdout);
        if (i == range_count) {
            printf("the end of the text");
            break;
        }
        show_byte(ranges[i].first);
        if (ranges[i].last != ranges[i].first) {
            putchar('-');
            show_byte(ranges[i].last);
        }
    }
}

static void report_in_words(const job *self, size_t offset, const expectation *expected) {
    place stop = place_of(self->text, offset);
    printf("no match at line %zu, column %zu: ", stop.line, stop.column);
    if (offset == self->text.length) {
        printf("the text ends too soon");
    } else {
        printf("found ");
        show_in_quotes(character_at(self->text, stop.offset));
    }
    putchar('\n');
    show_excerpt(stdout, self->text, offset);
    printf("expected ");
    /* Inside a character, its bytes so far make what is forced readable. */
    size_t begun = offset - stop.offset;
    if (expected->forced_length) {
        char forced[4 + sizeof expected->forced];
        memcpy(forced, self->text.data + stop.offset, begun);
        memcpy(forced + begun, expected->forced, expected->forced_length);
        show_in_quotes((tks_bytes){forced, begun + expected->forced_length});
    } else {
        show_choices(expected);
        if (begun)
            printf(" as byte %zu of that character", begun + 1);
    }
    putchar('\n');
}

static void report_in_json(const job *self, size_t offset, const expectation *expected) {
    place stop = place_of(self->text, offset);
    job_begin_json(self, false);
    printf(", \"reason\": \"%s\", \"line\": %zu, \"column\": %zu, \"offset\": %zu",
           offset == self->text.length ? "incomplete" : "mismatch", stop.line, stop.column, offset);
    printf(", \"expected\": {\"bytes\": [");
    for (size_t byte = 0, count = 0; byte < 256; byte++)
        if (expected->bytes[byte])
            printf("%s%zu", count++ ? ", " : "", byte);
    printf("], \"end\": %s, \"forced\": ", json_boolean(expected->end));
    show_json_string((tks_bytes){expected->forced, expected->forced_length});
    puts("}}");
}

void report_stop(job *self, size_t offset) {
    if (self->args.text_path && !self->args.exact && tks_has_utf16_mark(self->text))
        give_up(self->args.json, TKS_ERROR_ARGUMENT, "%.400s: the text " TKS_SAVE_AS_UTF8,
                self->args.text_path);
    expectation expected;
    expect_at(self, offset, &expected);
    if (self->args.json)
        report_in_json(self, offset, &expected);
    else
        report_in_words(self, offset, &expected);
}
