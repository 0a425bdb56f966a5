"""JSON Schema, a sentence of the manual at a time. test_schema_oracle.py covers combinations."""

import json
from decimal import Decimal

import pytest

import toksieve as ts

DRAFT4 = {"$schema": "http://json-schema.org/draft-04/schema#"}
DRAFT7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
INT, STR = {"type": "integer"}, {"type": "string"}
AB = {"type": "object", "properties": {"a": INT, "b": INT}}


def fits(grammar, text):
    matcher = ts.Matcher(grammar)
    return matcher.accept_text(text) and matcher.is_complete


def nest(depth, wrap, inner):
    for _ in range(depth):
        inner = wrap(inner)
    return inner


# name: (schema, options, texts that fit, texts that do not)
CASES = {
    "unknown keywords and formats are ignored": (
        {**STR, "format": "colour", "x": {"not": 1}},
        {},
        ['"x"'],
        ["1"],
    ),
    "declared keys come in order, then others": (
        AB,
        {},
        ['{"a":1,"b":2,"z":[]}', '{"b":2}', '{"z":1}'],
        ['{"b":2,"a":1}', '{"z":1,"a":1}'],
    ),
    "any order": (AB, {"key_order": "any"}, ['{"z":1,"b":2,"a":1}'], ['{"a":1,"b":2,"a":1}']),
    "only required keys keep their order": (
        {"properties": dict.fromkeys("abcd", INT), "required": ["c", "a"]},
        {"key_order": "required"},
        ['{"a":1,"c":1}', '{"d":1,"z":1,"a":1,"y":1,"c":1,"b":1}'],
        ['{"c":1,"a":1}', '{"a":1,"z":1}', '{"b":1,"a":1,"b":1,"c":1}', '{"z":1,"c":1,"a":1}'],
    ),
    "a key that a condition requires has no fixed place": (
        {
            "properties": dict.fromkeys("abcde", INT),
            "required": ["d", "e"],
            "dependentRequired": {"a": ["b"]},
            "if": {"properties": {"e": {"const": 1}}},
            "then": {"required": ["c"]},
        },
        {"key_order": "required"},
        ['{"d":1,"e":1,"c":1}', '{"d":1,"b":1,"e":2,"a":1}'],
        ['{"d":1,"e":1}', '{"e":2,"d":1}', '{"d":1,"e":2,"a":1}'],
    ),
    "equal items may differ in key order, whitespace, escapes and the spelling of numbers": (
        {"uniqueItems": True},
        {},
        [
            '[{"a":1,"b":2},{"a":2,"b":1}]',
            "[[1,2],[2,1]]",
            '[[1],[true],["1"],[[1]],{},[],1]',
            "[[1.5],[1.05],[15]]",
            "[[19.90],[0.0]]",
        ],
        [
            '[{"a":1,"b":[]},{ "b":[ ], "a":1 }]',
            r'[{"a":"é"},{"\u0061":"\u00e9"}]',
            "[[1],[1.00]]",
            "[[1.5],[1.50]]",
            "[[0],[-0]]",
            "[[10],[1e1]]",
            '[{"a":2},{"a":1,"a":2}]',
            "[{},1,{}]",
        ],
    ),
    "a declared key equals an undeclared one": (
        {"uniqueItems": True, "prefixItems": [{"properties": {'q"': {"const": "x"}}}]},
        {},
        [r'[{"q\"":"x"},{"q\"":"y"}]'],
        [r'[{"q\"":"x"},{"q\u0022":"x"}]'],
    ),
    "unique arrays nest": (
        {"uniqueItems": True, "items": {"uniqueItems": True}},
        {},
        ["[[1,2],[2,1],[1],[[1],[2]]]"],
        ["[[1,1]]", "[[1,2],[1,2]]", "[[[1],[1]]]"],
    ),
    "an array counts several kinds of item": (
        {
            "allOf": [
                {"contains": INT, "maxContains": 2},
                {"contains": {"minimum": 5}, "minContains": 2},
            ]
        },
        {},
        ["[5,6]", '[1,"a",5.5]'],
        ["[5]", "[1,2]", "[5,6,7]", '["a","b"]'],
    ),
    "an object needs several kinds of undeclared key": (
        {"allOf": [{"not": {"patternProperties": {start: INT}}} for start in ("^a", "b$")]},
        {},
        ['{"ab":null}', '{"a":"","x":1,"b":[]}'],
        ['{"a":""}', '{"a":"","b":1}', '{"ab":null,"ab":1}'],
    ),
    "a pattern with few keys still has them once each": (
        {"propertyNames": {"pattern": "^[ab]$"}, "minProperties": 2},
        {},
        ['{"b":1,"a":1}'],
        ['{"a":1,"a":1}', '{"a":1}'],
    ),
    "merged keys come by first appearance": (
        {"allOf": [{"properties": {"c": {}}}, {"properties": {"b": {}}}], **AB},
        {},
        ['{"c":1,"b":1,"a":1}'],
        ['{"a":1,"c":1}', '{"a":1,"b":1}'],
    ),
    "a key that is only required may come anywhere": (
        {**AB, "required": ["r"]},
        {},
        ['{"r":1,"a":1}', '{"a":1,"z":1,"r":1}'],
        ['{"a":1}', '{"r":1,"r":1}'],
    ),
    "a declared key never repeats under another spelling": (
        AB,
        {},
        [r'{"a":1,"\u0061\u0061":1}'],
        [r'{"a":1,"\u0061":1}', r'{"\u0062":"x"}'],
    ),
    "other keys differ where the count depends on it": (
        {"minProperties": 2},
        {},
        ['{"x":1,"y":1}'],
        ['{"x":1,"x":1}', r'{"x":1,"\u0078":1}'],
    ),
    "a value that must be wrong is not overwritten": (
        {"not": {"additionalProperties": INT}},
        {},
        ['{"x":"s","y":1}'],
        ['{"x":"s","x":1}', "{}"],
    ),
    "closed": (
        {
            "properties": {
                "p": AB,
                "q": {**AB, "additionalProperties": STR},
                "r": {},
                "s": {"type": "object"},
            }
        },
        {"closed": True},
        ['{"p":{"a":1},"q":{"z":""},"r":{"z":1},"s":{}}'],
        ['{"z":1}', '{"p":{"z":1}}', '{"s":{"z":1}}'],
    ),
    "closed comes after merging": (
        {"allOf": [AB, {"properties": {"c": {}}}], "required": ["d"]},
        {"closed": True},
        ['{"a":1,"c":1,"d":1}'],
        ['{"d":1,"z":1}'],
    ),
    "whitespace is bounded, and only inside": (
        {},
        {},
        ["[" + " " * 64 + "1" + "\t\r\n" * 21 + "]"],
        ["[" + " " * 65 + "]", " 1", "1 ", "{}\n"],
    ),
    "compact": (AB, {"max_whitespace": 0}, ['{"a":1,"b":2}'], ['{"a": 1}', "{ }"]),
    "fixed separators": (
        {},
        {"separators": (", ", ": ")},
        ['{"a": [1, 2], "b": {}}'],
        ['{"a":1}', "[1,2]", "[1,  2]", "[ 1]"],
    ),
    "strings are well formed": (
        STR,
        {},
        [r'"\ud83d\uDE42\/\u0000"', '"\x7f"'],
        [
            r'"\ud83d"',
            r'"\ude42"',
            r'"\ud83d\u0041"',
            r'"\x"',
            '"\n"',
            b'"\xc0\x80"',
            b'"\xed\xa0\x80"',
            b'"\xf4\x90\x80\x80"',
        ],
    ),
    "lengths count code points": (
        {"minLength": 2, "maxLength": 2},
        {},
        [r'"\ud83d\ude42\n"', '"🙂é"'],
        [r'"\ud83d\ude42"', '"abc"'],
    ),
    "a pattern reads the decoded string": (
        {"pattern": '^a"\n$'},
        {},
        [r'"\u0061\"\n"'],
        [r'"a\\n"'],
    ),
    "a pattern, a format and a length hold together": (
        {"format": "ipv4", "pattern": "^10", "minLength": 9, "maxLength": 9},
        {},
        ['"10.0.0.12"'],
        ['"10.0.0.1"', '"11.0.0.12"', '"10.0.0.1x"'],
    ),
    "lengths that a pattern skips": (
        {"pattern": "^(abc)*$", "minLength": 4, "maxLength": 6},
        {},
        ['"abcabc"'],
        ['"abc"'],
    ),
    "bounds are exact": (
        {"maximum": Decimal("0.30000000000000000001"), "exclusiveMinimum": 0},
        {},
        ["0.30000000000000000001", "0.0000000000000000000000001"],
        ["0.30000000000000000002", "0.0"],
    ),
    "constants are compared by value": (
        {"enum": [10, {"a": [1], "b": None}]},
        {},
        ["10", "10.0", '{ "b":null, "a":[ 1 ] }'],
        ["1", '{"a":[1]}'],
    ),
    "an integer has no fraction": ({**INT, "enum": [1]}, {}, ["1"], ["1.0"]),
    "unique items, whatever their spelling": (
        {"uniqueItems": True, "items": {"type": ["string", "number", "null"]}},
        {},
        ['[1,"1",1.5,10,null,"null"]'],
        ["[1,1.0]", "[2.0,2]", "[0,-0]", "[1.5,1.50]", r'["a","\u0061"]', "[null,null]"],
    ),
    "draft 4": (
        {**DRAFT4, "minimum": 1, "exclusiveMinimum": True, "const": 7, "multipleOf": 1},
        {},
        ["2"],
        ["1"],
    ),
    "draft 4 keeps 1.0 apart from integers": ({**DRAFT4, "not": {"not": INT}}, {}, ["1"], ["1.0"]),
    "up to draft 7, $ref hides its siblings": (
        {**DRAFT7, "$ref": "#/definitions/n", "maximum": 1, "definitions": {"n": INT}},
        {},
        ["5"],
        ['""'],
    ),
    "later, it does not": (
        {"$ref": "#/$defs/n", "maximum": 1, "$defs": {"n": INT}},
        {},
        ["1"],
        ["5"],
    ),
    "older spellings without $schema": (
        {"items": [INT], "additionalItems": False, "dependencies": {"a": ["b"]}},
        {},
        ["[1]", '{"a":1,"b":1}'],
        ["[1,2]", '{"a":1}'],
    ),
    "nullable": ({**STR, "nullable": True}, {}, ["null", '""'], ["1"]),
    "nullable is not in any draft": ({**DRAFT7, **STR, "nullable": True}, {}, ['""'], ["null"]),
    "escaped pointers": (
        {"$ref": "#/$defs/a~1b%20c~0", "$defs": {"a/b c~": INT}},
        {},
        ["1"],
        ['""'],
    ),
    "ids and anchors": (
        {
            "$id": "https://example.com/a/root",
            "prefixItems": [{"$ref": "../b/n#x"}, {"$ref": "#y"}],
            "$defs": {
                "n": {"$id": "/b/n", "$defs": {"x": {"$anchor": "x", **INT}}},
                "y": {"$anchor": "y", **STR},
            },
        },
        {},
        ['[1,""]'],
        ['["",""]', "[1,1]"],
    ),
    "supplied documents": (
        {"$ref": "https://example.com/list"},
        {
            "documents": {
                "https://example.com/list": {"items": {"$ref": "item"}},
                "https://example.com/item": INT,
            }
        },
        ["[1]"],
        ['[""]'],
    ),
    "a dynamic reference to the root": (
        {
            "$id": "urn:strict",
            "$dynamicAnchor": "node",
            "$ref": "urn:tree",
            "maxItems": 1,
            "$defs": {
                "tree": {
                    "$id": "urn:tree",
                    "$dynamicAnchor": "node",
                    "items": {"$dynamicRef": "#node"},
                }
            },
        },
        {},
        ["[[[]]]"],
        ["[[[],[]]]"],
    ),
    "what a format leaves out is kept out of its negation too": (
        {**STR, "not": {"format": "time"}},
        {},
        ['"noon"'],
        ['"12:00:00Z"', '"23:59:60Z"'],
    ),
    "constants that a format leaves out are kept out of its negation too": (
        {"not": {"format": "hostname", "enum": ["a.", "b", "-"]}},
        {},
        ['"-"', '"c"'],
        ['"a."', '"b"'],
    ),
    "constants that a format leaves out need no automaton": (
        {"format": "regex", "enum": ["a", *(f"({n**5:x}" for n in range(1000))]},
        {"max_states": 2000},
        ['"a"'],
        ['"(1"'],
    ),
    "deep ambiguity stays small": (
        {
            "anyOf": [
                {"items": {"$ref": "#"}, "minItems": 1},
                {"items": {"$ref": "#"}, "maxItems": 1},
            ]
        },
        {},
        ["[" * 300 + "]" * 300],
        ["[" * 300 + "]" * 299],
    ),
    "deep nesting": (
        nest(200, lambda inner: {"items": inner}, INT),
        {},
        ["[" * 200 + "1" + "]" * 200],
        ["[" * 201],
    ),
}


@pytest.mark.parametrize(("schema", "options", "accept", "reject"), CASES.values(), ids=CASES)
def test_texts(byte_vocab, schema, options, accept, reject):
    grammar = ts.Grammar.json_schema(byte_vocab, schema, **options)
    assert [text for text in accept if not fits(grammar, text)] == []
    assert [text for text in reject if fits(grammar, text)] == []


ENDLESS = {
    "type": "object",
    "properties": {"next": {"$ref": "#/$defs/endless"}},
    "required": ["next"],
}


@pytest.mark.parametrize(
    ("schema", "text", "next_bytes"),
    [
        (
            {
                "properties": {"a": {"$ref": "#/$defs/endless"}, "b": {}},
                "additionalProperties": False,
            },
            '{"',
            b"b",
        ),
        ({"anyOf": [{"$ref": "#/$defs/endless"}, {"type": "null"}]}, "", b"n"),
        ({"items": {**INT, "minimum": 3, "maximum": 2}}, "[", b"]"),
        ({"items": {"enum": [1, 2]}, "uniqueItems": True}, "[2,", b"1"),
        (
            {"prefixItems": [{"enum": [1, 2]}, {"const": 1}], "uniqueItems": True, "minItems": 2},
            "[",
            b"2",
        ),
        (
            {"type": "object", "not": {"patternProperties": {"^a$": {"not": {"type": "null"}}}}},
            '{"a":',
            b"n",
        ),
        ({"items": {"enum": [1, 2]}, "uniqueItems": True}, "[2,1.0", b"]"),
        ({"items": {"enum": ["ab", "cd"]}, "uniqueItems": True}, r'["ab","\u006', b"3"),
        (
            {"properties": {"a": {}, "b": {}}, "additionalProperties": False, "minProperties": 2},
            '{"',
            b"a",
        ),
        ({"properties": {"a": {}, "b": {}}, "required": ["b"], "maxProperties": 1}, '{"', b"b"),
        ({"pattern": "^(a|bbb)$", "maxLength": 2}, '"', b"\\a"),
        ({"pattern": "^é$"}, b'"\xc3', b"\xa9"),
        ({"pattern": "^🙂$"}, r'"\ud83d\ude', b"4"),
        ({"items": {"enum": [1, 2]}, "contains": {"const": 2}, "maxItems": 2}, "[1,", b"2"),
    ],
)
def test_what_cannot_finish_is_never_offered(byte_vocab, schema, text, next_bytes):
    schema = {**schema, "$defs": {"endless": ENDLESS}}
    matcher = ts.Matcher(ts.Grammar.json_schema(byte_vocab, schema, max_whitespace=0))
    matcher.expect_text(text)
    assert matcher.next_bytes() == next_bytes


REPEATS = {"type": "array", "not": {"uniqueItems": True}}
OVERLAPPING = {"anyOf": [{**STR, "pattern": "^[ab]$"}, {**STR, "pattern": "^[bc]$"}]}
REFUSALS = [
    (False, "unsatisfiable", "", "no JSON text"),
    (
        {"$ref": "#/$defs/endless", "$defs": {"endless": ENDLESS}},
        "unsatisfiable",
        "/$defs/endless/properties/next",
        "no JSON text",
    ),
    (
        {
            **AB,
            "properties": {"b": {"type": "array", "minItems": 1, "items": {"enum": []}}},
            "required": ["b"],
        },
        "unsatisfiable",
        "/properties/b/items",
        "no JSON text",
    ),
    ({"oneOf": [INT, INT]}, "unsatisfiable", "", "no JSON text"),
    (
        {"properties": {"a/b": REPEATS}},
        "unsupported",
        "/properties/a~1b/not/uniqueItems",
        "negated",
    ),
    (
        {"uniqueItems": True, "minItems": 3, "items": OVERLAPPING},
        "unsupported",
        "/uniqueItems",
        "cannot be counted",
    ),
    (
        {"allOf": [{"contains": {"const": n}, "minContains": 99} for n in range(3)]},
        "limit",
        "/allOf/2/contains",
        "max_states",
    ),
    (
        {
            "type": "array",
            "uniqueItems": True,
            "minItems": 4,
            "items": {"type": "array", "items": {"type": "boolean"}, "maxItems": 1},
        },
        "unsatisfiable",
        "",
        "no JSON text",
    ),
    ({"items": {"pattern": r"(a)\1"}}, "unsupported", "/items/pattern", "back-reference"),
    ({"$ref": "https://example.com/x"}, "unsupported", "/$ref", "not supplied"),
    ({"allOf": [{"$ref": "#"}]}, "unsupported", "/allOf/0/$ref", "without end"),
    ({"$ref": "#/$defs/missing"}, "syntax", "/$ref", "points at nothing"),
    ({"type": "text"}, "syntax", "/type", '"text" is not a type'),
    ({"required": "a"}, "syntax", "/required", "expected an array, but found a string"),
    ({"minLength": -1}, "syntax", "/minLength", "not negative"),
    ({"multipleOf": 0}, "syntax", "/multipleOf", "above 0"),
    ({"properties": {"a": 5}}, "syntax", "/properties/a", "expected a schema"),
    ({"$schema": "http://json-schema.org/draft-03/schema#"}, "syntax", "/$schema", "before 4"),
    (
        {"dependentSchemas": {f"a{n}": {"patternProperties": {f"^b{n}": INT}} for n in range(12)}},
        "limit",
        "/dependentSchemas",
        "1024",
    ),
]


@pytest.mark.parametrize(("schema", "status", "pointer", "words"), REFUSALS)
def test_refusals_name_the_keyword_and_its_place(byte_vocab, schema, status, pointer, words):
    with pytest.raises(ts.GrammarError) as caught:
        ts.Grammar.json_schema(byte_vocab, schema)
    assert (caught.value.status, caught.value.pointer) == (status, pointer)
    assert words in str(caught.value)


def test_a_refusal_has_its_line_and_column_in_a_file_as_saved(byte_vocab):
    text = json.dumps({"type": "string", "pattern": r"(a)\1"}, indent=2).replace("\n", "\r\n")
    with pytest.raises(ts.GrammarError) as caught:
        ts.Grammar.json_schema(byte_vocab, "\ufeff" + text)
    assert (caught.value.line, caught.value.column) == (3, 14)


def test_lenient_drops_what_it_cannot_enforce_and_lists_it(byte_vocab):
    properties = {"a": {**REPEATS, "maxItems": 2}, "b": {"pattern": r"(a)\1", **STR}}
    grammar = ts.Grammar.json_schema(byte_vocab, {"properties": properties}, lenient=True)
    assert len(grammar.drops) == 2
    for pointer in ("/properties/a/not/uniqueItems", "/properties/b/pattern"):
        assert any(pointer in drop for drop in grammar.drops)
    assert fits(grammar, '{"a":[1,2],"b":"x"}')
    assert not fits(grammar, '{"a":[1,2,3]}')
    assert not fits(grammar, '{"b":1}')


TWICE = r"(a)\1"


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ({**STR, "not": {"pattern": TWICE}}, '"b"', "1"),
        ({"not": {"propertyNames": {"pattern": TWICE}}, **AB}, '{"b":1}', "1"),
        ({"not": {"items": {"pattern": TWICE}}}, '["b"]', "[]"),
        ({"oneOf": [{**STR, "pattern": TWICE}, STR, INT, INT]}, '"b"', "1"),
        ({"type": "array", "if": {"uniqueItems": True}, "then": {"maxItems": 1}}, "[1,1]", "1"),
        ({**AB, "patternProperties": {TWICE: INT}, "additionalProperties": False}, '{"aa":1}', "1"),
        ({**AB, "$ref": "other.json", "unevaluatedProperties": False}, '{"c":1}', "1"),
    ],
)
def test_a_drop_blocks_no_valid_text(byte_vocab, schema, valid, invalid):
    grammar = ts.Grammar.json_schema(byte_vocab, schema, lenient=True)
    assert grammar.drops
    assert fits(grammar, valid)
    assert not fits(grammar, invalid)


def test_long_one_of(byte_vocab):
    names = [{"const": f"k{n}", "title": "A name"} for n in [*range(3000), 7]]
    grammar = ts.Grammar.json_schema(byte_vocab, {"oneOf": names})
    assert [fits(grammar, f'"k{n}"') for n in (0, 7, 2999, 3000)] == [True, False, True, False]


def test_one_of_many_keys(byte_vocab):
    branches = [{"properties": {f"k{n}": STR}, "required": [f"k{n}"]} for n in range(40)]
    grammar = ts.Grammar.json_schema(byte_vocab, {"oneOf": branches}, key_order="any")
    assert fits(grammar, '{"k39":""}')
    assert fits(grammar, '{"k1":1,"k2":""}')
    assert not fits(grammar, '{"k1":"","k2":""}')
    assert not fits(grammar, '{"k1":1}')


@pytest.mark.parametrize("end", ["", "#", "/schema", "/schema#"])
def test_a_draft_is_known_however_its_uri_ends(byte_vocab, end):
    schema = {"$schema": "https://json-schema.org/draft-07" + end, "prefixItems": [INT]}
    assert fits(ts.Grammar.json_schema(byte_vocab, schema), '["a"]')


def test_lenient_still_refuses_a_malformed_schema(byte_vocab):
    with pytest.raises(ts.GrammarError, match="not a type"):
        ts.Grammar.json_schema(byte_vocab, {"type": "text"}, lenient=True)


def test_work_is_limited(byte_vocab):
    schema = {"properties": {f"key{n}": {"minLength": n} for n in range(500)}}
    with pytest.raises(ts.GrammarError, match="max_work"):
        ts.Grammar.json_schema(byte_vocab, schema, max_work=10_000)
    assert fits(ts.Grammar.json_schema(byte_vocab, schema), '{"key2":"ab"}')
