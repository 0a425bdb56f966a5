/* JSON Schema's string formats, as patterns that follow the rules of their RFCs.
 *
 * To add one, give it a line in `formats` below. Nothing else in the library lists them.
 * docs/internals/changing.md has an example, and names the tests. */
#include "base/bytes.h"
#include "regex/regex.h"

/* clang-format off */
#define HEX "[0-9A-Fa-f]"
#define ESCAPED "%" HEX HEX

/* RFC 3339. Year 0 is left out, as most date libraries refuse it. */
#define MONTH_DAY \
    "((0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
#define FOURS "(0[48]|[2468][048]|[13579][26])"
#define YEAR "([1-9]\\d\\d\\d|0[1-9]\\d\\d|00[1-9]\\d|000[1-9])"
#define DATE "(" YEAR "-" MONTH_DAY "|(\\d\\d" FOURS "|" FOURS "00)-02-29)"
#define ANY_DATE "(" DATE "|0000-(" MONTH_DAY "|02-29))"
#define HOUR_MINUTE "([01]\\d|2[0-3]):[0-5]\\d"
#define TIME_WITH(second) HOUR_MINUTE ":" second "(\\.\\d+)?([Zz]|[-+]" HOUR_MINUTE ")"
#define TIME TIME_WITH("[0-5]\\d")
#define ANY_TIME TIME_WITH("([0-5]\\d|60)")

/* RFC 3339, appendix A, in which no unit between two others may be skipped. */
#define CLOCK_SPAN "T(\\d+H(\\d+M(\\d+S)?)?|\\d+M(\\d+S)?|\\d+S)"
#define DURATION \
    "P((\\d+Y(\\d+M(\\d+D)?)?|\\d+M(\\d+D)?|\\d+D)(" CLOCK_SPAN ")?|" CLOCK_SPAN "|\\d+W)"
#define ANY_DURATION "(?i)[-+]?P[-+\\d.,YMWDTHS]+"

/* RFC 3986, section 3.2.2. */
#define OCTET "(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)"
#define IPV4 OCTET "(\\." OCTET "){3}"
#define H16 HEX "{1,4}"
#define GROUPS(count) "(" H16 ":){" #count "}"
#define UP_TO(count) "(" H16 "(:" H16 "){0," #count "})?::"
#define IPV6 \
    "((" GROUPS(6) "|::" GROUPS(5) "|" UP_TO(0) GROUPS(4) "|" UP_TO(1) GROUPS(3) \
    "|" UP_TO(2) GROUPS(2) "|" UP_TO(3) GROUPS(1) "|" UP_TO(4) ")(" H16 ":" H16 "|" IPV4 ")" \
    "|" UP_TO(5) H16 "|" UP_TO(6) ")"

/* RFC 1123, section 2.1. */
#define LABEL "[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
#define HOSTNAME LABEL "(\\." LABEL ")*"

/* RFC 5890 and 5892: lower-case letters of scripts that run left to right and have no contextual
 * rules. In Punycode, 11 of them take at most 61 bytes, so four such labels always fit. */
#define IDN_LETTER \
    "a-z0-9\\xDF-\\xF6\\xF8-\\xFF\\u03AC-\\u03CE\\u0430-\\u045F\\u3041-\\u3096\\u30A1-\\u30FA" \
    "\\u4E00-\\u9FA5\\uAC00-\\uD7A3"
#define IDN_LABEL "(?=[^.]{1,11}(\\.|$))[" IDN_LETTER "]+(-[" IDN_LETTER "]+)*"
#define ASCII_IDN_LABEL "(?!..--)" LABEL
#define IDN_HOSTNAME ASCII_IDN_LABEL "(\\." ASCII_IDN_LABEL ")*|(" IDN_LABEL "\\.){0,3}" IDN_LABEL

/* RFC 5321, section 4.1.2, and RFC 6531, section 3.3. */
#define WIDE "\\x80-\\u{10FFFF}"
#define ATOM(more) "[\\w!#$%&'*+/=?^`{|}~" more "-]+"
#define LOCAL_PART(more) \
    "(" ATOM(more) "(\\." ATOM(more) ")*|\"([ !#-\\[\\]-~" more "]|\\\\[ -~])*\")"
#define SUBDOMAIN(more) "[A-Za-z0-9" more "]+(-+[A-Za-z0-9" more "]+)*"
#define MAILBOX(more, label, literal) \
    LOCAL_PART(more) "@((" label ")(\\.(" label "))*|\\[" literal "\\])"
#define ANY_LITERAL "[!-Z^-~]+"

/* RFC 3986, and RFC 3987 with `more` characters everywhere and `private` ones in the query. */
#define UCS \
    "\\xA0-\\uD7FF\\uF900-\\uFDCF\\uFDF0-\\uFFEF\\u{10000}-\\u{1FFFD}\\u{20000}-\\u{2FFFD}" \
    "\\u{30000}-\\u{3FFFD}\\u{40000}-\\u{4FFFD}\\u{50000}-\\u{5FFFD}\\u{60000}-\\u{6FFFD}" \
    "\\u{70000}-\\u{7FFFD}\\u{80000}-\\u{8FFFD}\\u{90000}-\\u{9FFFD}\\u{A0000}-\\u{AFFFD}" \
    "\\u{B0000}-\\u{BFFFD}\\u{C0000}-\\u{CFFFD}\\u{D0000}-\\u{DFFFD}\\u{E1000}-\\u{EFFFD}"
#define PRIVATE "\\uE000-\\uF8FF\\u{F0000}-\\u{FFFFD}\\u{100000}-\\u{10FFFD}"
#define PLAIN "\\w.~!$&'()*+,;=\\-"
#define URI_CHAR(more) "([" PLAIN more "]|" ESCAPED ")"
#define SCHEME "[A-Za-z][A-Za-z0-9+.-]*:"
#define IP_LITERAL "\\[(" IPV6 "|[Vv]" HEX "+\\.[" PLAIN ":]+)\\]"
#define AUTHORITY(more) "//(" URI_CHAR(more ":") "*@)?(" IP_LITERAL "|" URI_CHAR(more) "*)(:\\d*)?"
#define PATH(more) URI_CHAR(more ":@/") "*"
#define SEGMENTS(more) URI_CHAR(more ":@") PATH(more)
#define ROOTED(more) AUTHORITY(more) "(/" PATH(more) ")?|/(" SEGMENTS(more) ")?"
#define ENDING(more, private) \
    "(\\?" URI_CHAR(more private ":@/?") "*)?(#" URI_CHAR(more ":@/?") "*)?"
#define URI(more, private) SCHEME "(" ROOTED(more) "|" SEGMENTS(more) "|)" ENDING(more, private)
#define REFERENCE(more, private) \
    "((" SCHEME ")?(" ROOTED(more) "|)|" SCHEME SEGMENTS(more) \
    "|" URI_CHAR(more "@") "+(/" PATH(more) ")?)" ENDING(more, private)

/* RFC 6570, section 2, with its erratum that allows an apostrophe. */
#define VARIABLE_PART "(\\w|" ESCAPED ")+"
#define VARIABLE VARIABLE_PART "(\\." VARIABLE_PART ")*(:[1-9]\\d{0,3}|\\*)?"
#define TEMPLATE(operators) \
    "([!#$&-;=?-\\[\\]_a-z~" UCS PRIVATE "]|" ESCAPED \
    "|\\{[+#./;?&" operators "]?" VARIABLE "(," VARIABLE ")*\\})*"

/* RFC 6901, and the draft for relative pointers. */
#define POINTER "(/([^/~]|~[01])*)*"
#define NATURAL "(0|[1-9]\\d*)"

/* Patterns that both ECMA-262, with the u flag, and Python accept. Nesting and comparing cost
 * states, so groups go three deep, and ranges and counts are those that are plainly in order. */
#define RX_ESCAPE(more) "\\\\([dDsSwWfnrtv$(-+./?\\[-^{-}" more "]|x" HEX "{2}|u" HEX "{4})"
#define RX_RANGE "a-[a-z]|[a-z]-z|A-[A-Zz]|[A-Z]-Z|0-\\d|1-[1-9]|\\d-9"
#define RX_CLASS \
    "\\[(\\^|(?!\\^))(?!\\])-?([^\\[\\]\\\\-]|" RX_ESCAPE("-") "|(" RX_RANGE ")-?)*-?\\]"
#define RX_COUNTS \
    "\\{(\\d{1,4},?|[01],[1-9]|2,[2-9]|3,[3-9]|4,[4-9]|5,[5-9]|6,[6-9]|7,[7-9]|8,[89]" \
    "|\\d,[1-9]\\d{1,3}|\\d\\d,[1-9]\\d{2,3})\\}"
#define RX_TERM(group) \
    "[|^$]|\\\\[bB]|([^$(-+?\\[-^{-}]|" RX_ESCAPE("") "|" RX_CLASS group ")" \
    "(([*+?]|" RX_COUNTS ")[?]?)?"
#define RX_GROUP(term) "|\\((\\?:)?(" term ")*\\)"
#define REGEX \
    "(" RX_TERM(RX_GROUP(RX_TERM(RX_GROUP(RX_TERM(RX_GROUP(RX_TERM(""))))))) \
    "|\\(\\?[=!](" RX_TERM("") ")*\\))*"
/* clang-format on */

/* The patterns are ECMA-262, and match the whole string. */
typedef struct format {
    const char *name;
    const char *valid; /* the strings that are generated; all of them must be valid */
    /* If that leaves out some valid strings: a pattern for all the valid ones, and perhaps others.
     * `not` excludes these. */
    const char *superset;
    uint32_t max_length; /* of `valid`, in code points, if not 0. It costs no states. */
} format;

static const format formats[] = {
    {"date-time", .valid = DATE "[Tt]" TIME, .superset = ANY_DATE "[Tt]" ANY_TIME},
    {"date", .valid = DATE, .superset = ANY_DATE},
    {"time", .valid = TIME, .superset = ANY_TIME},
    {"duration", .valid = DURATION, .superset = ANY_DURATION},
    {"email", .valid = MAILBOX("", SUBDOMAIN(""), IPV4),
     .superset = MAILBOX("", SUBDOMAIN(""), ANY_LITERAL)},
    {"idn-email", .valid = MAILBOX(WIDE, SUBDOMAIN("") "|" IDN_LABEL, IPV4),
     .superset = MAILBOX(WIDE, SUBDOMAIN(WIDE), ANY_LITERAL)},
    {"hostname", .valid = HOSTNAME, .superset = HOSTNAME "\\.?", .max_length = 253},
    {"idn-hostname", .valid = IDN_HOSTNAME, .superset = "[A-Za-z0-9." WIDE "-]+",
     .max_length = 253},
    {"ipv4", .valid = IPV4},
    {"ipv6", .valid = IPV6},
    {"uri", .valid = URI("", "")},
    {"uri-reference", .valid = REFERENCE("", "")},
    {"iri", .valid = URI(UCS, PRIVATE)},
    {"iri-reference", .valid = REFERENCE(UCS, PRIVATE)},
    {"uri-template", .valid = TEMPLATE(""), .superset = TEMPLATE("=,!@|")},
    {"uuid", .valid = HEX "{8}(-" HEX "{4}){3}-" HEX "{12}"},
    {"json-pointer", .valid = POINTER},
    {"relative-json-pointer", .valid = NATURAL "(#|" POINTER ")",
     .superset = NATURAL "([-+]" NATURAL ")?(#|" POINTER ")"},
    {"regex", .valid = REGEX, .superset = "[^]*"},
};

static const format *find_format(tks_bytes name) {
    for (size_t i = 0; i < TKS_COUNT_OF(formats); i++)
        if (tks_bytes_is(name, formats[i].name))
            return &formats[i];
    return NULL;
}

tks_format_support tks_format_support_of(tks_bytes name) {
    const format *found = find_format(name);
    return !found ? TKS_FORMAT_UNKNOWN : found->superset ? TKS_FORMAT_SUBSET : TKS_FORMAT_EXACT;
}

tks_language tks_format_language(tks_scope *scope, tks_bytes name, bool superset) {
    const format *found = find_format(name);
    const char *pattern = superset && found->superset ? found->superset : found->valid;
    tks_language language = tks_regex_compile(scope, tks_bytes_of(pattern), TKS_REGEX_BUILT_IN);
    if (pattern == found->valid && found->max_length && found->max_length < language.max_length)
        language.max_length = found->max_length;
    return language;
}
