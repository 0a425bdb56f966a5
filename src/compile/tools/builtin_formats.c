/* The built-in formats of tool calls. format.h explains the fields, and docs/internals/changing.md
 * how to add one. For <call>weather {"city": "Oslo"}</call>, the entry is
 *
 *     {.name = "my_model", THINK, .trigger = {"<call>"}, .begin = {"<call>{name} "},
 *      .end = "</call>", .hints = {"<call>"}},
 *
 * A chat template gets the first entry whose hints it holds all of, so a more particular entry
 * comes first. Arguments that are not JSON need a STYLE, and those are in compile/schema/style.c.
 */
#include "compile/tools/format.h"
#include <toksieve/tools.h>

// clang-format off
#define THINK .reasoning_begin = "<think>", .reasoning_end = "</think>"
#define STYLE(name) .style = "\"" name "\""
#define JSON_CALL(before, key) before "{\"name\": \"{name}\", \"" key "\": "

#define HERMES .trigger = {"<tool_call>"}, .begin = {JSON_CALL("<tool_call>\n", "arguments")},     \
    .also_begin = {JSON_CALL("<tool_call>\n", "parameters")}, .end = "}\n</tool_call>",            \
    .separator = "\n"

/* The calls are the items of a JSON array. */
#define JSON_ARRAY(marker, rest) .trigger = {marker}, .open = marker rest,                         \
    .begin = {JSON_CALL("", "arguments")}, .also_begin = {JSON_CALL("", "parameters")},            \
    .end = "}", .also_end = {", \"id\": \"{id}\"}"}, .separator = ", ", .close = "]"

/* Where the template puts no newlines around a value, those at its ends are part of it. */
#define QWEN_INLINE .style = "{\"like\": \"qwen_xml\", \"trim_newlines\": false}"
#define QWEN_XML(tag) .trigger = {"<" tag ">"},                                                    \
    .begin = {"<" tag ">\n<function={name}>\n"}, .end = "</function>\n</" tag ">", .separator = "\n"

#define GLM THINK, STYLE("glm_xml"), .trigger = {"<tool_call>"}, .end = "</tool_call>"

#define DEEPSEEK THINK, .trigger = {"<｜tool▁calls▁begin｜>"}, .open = "<｜tool▁calls▁begin｜>",       \
    .close = "<｜tool▁calls▁end｜>"

#define DSML(calls, invoke) THINK, .lead = "\n\n", .trigger = {"<｜DSML｜" calls ">"},               \
    .open = "<｜DSML｜" calls ">\n", .begin = {"<｜DSML｜" invoke " name=\"{name}\">\n"},              \
    .end = "</｜DSML｜" invoke ">\n", .close = "</｜DSML｜" calls ">"

#define M3 "]<]minimax[>["
#define K3_OPEN(name) "<|open|>" name "<|sep|>"
#define K3_CLOSE(name) "<|close|>" name "<|sep|>"
#define NEXT_MESSAGE "<|end|><|start|>assistant"

const tks_tool_format tks_formats[] = {
    /* Tagged arguments */
    {.name = "minimax_m3", STYLE("minimax_m3_xml"), .trigger = {M3 "<tool_call>"},
     .open = M3 "<tool_call>\n", .begin = {M3 "<invoke name=\"{name}\">"}, .end = M3 "</invoke>\n",
     .close = M3 "</tool_call>", .reasoning_begin = "<mm:think>", .reasoning_end = "</mm:think>",
     .hints = {M3}},
    {.name = "minimax", THINK, STYLE("minimax_xml"), .lead = "\n",
     .trigger = {"<minimax:tool_call>"}, .open = "<minimax:tool_call>\n",
     .begin = {"<invoke name=\"{name}\">\n"}, .end = "</invoke>\n", .close = "</minimax:tool_call>",
     .hints = {"<minimax:tool_call>"}},
    {.name = "deepseek_v3_2", DSML("function_calls", "invoke"), STYLE("deepseek_xml"),
     .hints = {"｜DSML｜", "function_calls>"}, .model_types = {"deepseek_v32"}},
    {.name = "deepseek_v4_1", DSML(" calls", " invoke"), STYLE("deepseek_v4_1_xml"),
     .hints = {"｜DSML｜", " calls>"}, .model_types = {"deepseek_v41"}},
    {.name = "deepseek_v4", DSML("tool_calls", "invoke"), STYLE("deepseek_xml"),
     .hints = {"｜DSML｜"}, .model_types = {"deepseek_v4"}},
    {.name = "kimi_k3", STYLE("kimi_k3_xml"), .layout = TKS_LAYOUT_FRAMED,
     .trigger = {K3_CLOSE("response") K3_OPEN("tools")},
     .open = K3_CLOSE("response") K3_OPEN("tools"),
     .begin = {K3_OPEN("call tool=\"{name}\" index=\"{index}\"")}, .end = K3_CLOSE("call"),
     .close = K3_CLOSE("tools") K3_CLOSE("message"),
     .answer_end = K3_CLOSE("response") K3_CLOSE("message"),
     .markers = {K3_OPEN("response"), K3_CLOSE("response"), "<|end_of_msg|>"},
     .reasoning_begin = K3_OPEN("think"), .reasoning_end = K3_CLOSE("think") K3_OPEN("response"),
     .hints = {"<|open|>", "<|close|>", "<|sep|>"}, .model_types = {"kimi_k3"}},
    {.name = "cohere", STYLE("cohere_xml"), .trigger = {"<cofl:tool_calls>"},
     .open = "<cofl:tool_calls>", .begin = {"<cofl:tool_call id=\"{index}\" name=\"{name}\">"},
     .end = "</cofl:tool_call>", .close = "</cofl:tool_calls>",
     .reasoning_begin = "<|START_THINKING|>", .reasoning_end = "<|END_THINKING|>",
     .hints = {"<cofl:tool_call"}},
    {.name = "seed_oss", QWEN_INLINE, QWEN_XML("seed:tool_call"),
     .reasoning_begin = "<seed:think>", .reasoning_end = "</seed:think>",
     .hints = {"<seed:tool_call>"}},
    {.name = "mimo", THINK, QWEN_INLINE, .writes_reasoning_begin = true,
     .trigger = {"<tool_call>"}, .begin = {"<tool_call><function={name}>"},
     .end = "</function></tool_call>", .hints = {"<tool_call><function=", "<parameter="}},
    {.name = "qwen_3_5", THINK, STYLE("qwen_xml"), QWEN_XML("tool_call"),
     .hints = {"<tool_call>", "<function=", "<parameter=", "<think>"}},
    {.name = "qwen_3_coder", THINK, STYLE("qwen_xml"), QWEN_XML("tool_call"),
     .hints = {"<tool_call>", "<function=", "<parameter="}},
    {.name = "glm_4_7", GLM, .begin = {"<tool_call>{name}"},
     .hints = {"<tool_call>", "</arg_key><arg_value>"}},
    {.name = "glm_4_5", GLM, .begin = {"<tool_call>{name}\n"}, .lead = "\n", .separator = "\n",
     .hints = {"<tool_call>", "<arg_key>"}},
    {.name = "gemma_4", STYLE("gemma"), .trigger = {"<|tool_call>"},
     .begin = {"<|tool_call>call:{name}"}, .end = "<tool_call|>",
     .reasoning_begin = "<|channel>thought\n", .reasoning_end = "<channel|>",
     .writes_reasoning_begin = true, .hints = {"<|tool_call>"}},
    {.name = "function_gemma", .style = "{\"like\": \"gemma\", \"quote\": \"<escape>\"}",
     .trigger = {"<start_function_call>"}, .begin = {"<start_function_call>call:{name}"},
     .end = "<end_function_call>", .hints = {"<start_function_call>"}},

    /* Python calls */
    {.name = "lfm2", THINK, STYLE("pythonic"), .trigger = {"<|tool_call_start|>"},
     .open = "<|tool_call_start|>[", .begin = {"{name}"}, .separator = ", ",
     .close = "]<|tool_call_end|>", .hints = {"<|tool_call_start|>"}, .model_types = {"lfm2"}},
    {.name = "olmo_3", THINK,
     .style = "{\"like\": \"pythonic\", \"words\": [\"null\", \"false\", \"true\"]}",
     .trigger = {"<function_calls>"}, .open = "<function_calls>", .begin = {"{name}"},
     .separator = "\n", .close = "</function_calls>",
     .hints = {"<function_calls>", "<functions>", "<|im_start|>"}},
    {.name = "pythonic", STYLE("pythonic"), .layout = TKS_LAYOUT_ALONE, .trigger = {"["},
     .lead = "<|python_start|>", .open = "[", .begin = {"{name}"}, .separator = ", ", .close = "]",
     .tail = "<|python_end|>", .hints = {"<|header_start|>"}},

    /* JSON arguments */
    {.name = "harmony", .layout = TKS_LAYOUT_FRAMED,
     .trigger = {"<|channel|>commentary to=", " to=functions."},
     .begin = {"<|channel|>commentary to=functions.{name} <|constrain|>json<|message|>",
               "<|channel|>commentary to=functions.{name}<|constrain|>json<|message|>",
               "<|channel|>commentary to=functions.{name} json<|message|>",
               " to=functions.{name}<|channel|>commentary <|constrain|>json<|message|>",
               " to=functions.{name}<|channel|>commentary json<|message|>"},
     .also_begin = {"<|channel|>commentary to=functions.{name}<|message|>",
                    " to=functions.{name}<|channel|>commentary<|message|>"},
     .end = "<|call|>", .stops_at_end = true, .separator = "<|start|>assistant",
     .answer_begin = "<|channel|>final<|message|>", .answer_end = "<|return|>",
     .preface_begin = "<|channel|>commentary<|message|>", .preface_end = NEXT_MESSAGE,
     .markers = {"<|end|>", "<|start|>assistant"}, .writes_reasoning_begin = true,
     .reasoning_begin = "<|channel|>analysis<|message|>", .reasoning_end = NEXT_MESSAGE,
     .hints = {"<|channel|>", "commentary", "<|call|>"}},
    {.name = "kimi", THINK, .trigger = {"<|tool_calls_section_begin|>"},
     .open = "<|tool_calls_section_begin|>",
     .begin = {"<|tool_call_begin|>functions.{name}:{index}<|tool_call_argument_begin|>"},
     .end = "<|tool_call_end|>", .close = "<|tool_calls_section_end|>",
     .id = "functions.{name}:{index}", .hints = {"<|tool_calls_section_begin|>"}},
    {.name = "deepseek_r1", DEEPSEEK,
     .begin = {"<｜tool▁call▁begin｜>function<｜tool▁sep｜>{name}\n```json\n"},
     .end = "\n```<｜tool▁call▁end｜>", .separator = "\n", .hints = {"<｜tool▁sep｜>", "```json"}},
    {.name = "deepseek_v3_1", DEEPSEEK, .begin = {"<｜tool▁call▁begin｜>{name}<｜tool▁sep｜>"},
     .end = "<｜tool▁call▁end｜>", .hints = {"<｜tool▁sep｜>"}},
    {.name = "mistral", .trigger = {"[TOOL_CALLS]"},
     .begin = {"[TOOL_CALLS]{name}[ARGS]", "[TOOL_CALLS]{name}[CALL_ID]{id}[ARGS]"}, .id = "{id}",
     .reasoning_begin = "[THINK]", .reasoning_end = "[/THINK]", .writes_reasoning_begin = true,
     .hints = {"[TOOL_CALLS]", "[ARGS]"}},
    {.name = "mistral_v3", JSON_ARRAY("[TOOL_CALLS]", "["), .hints = {"[TOOL_CALLS]"}},
    {.name = "phi_4_mini", JSON_ARRAY("functools[", ""), .hints = {"<|tool|>", "<|/tool|>"}},
    {.name = "granite_3", THINK, JSON_ARRAY("<|tool_call|>", " ["),
     .hints = {"<|start_of_role|>", "<|tool_call|>"}},
    {.name = "exaone", THINK, .trigger = {"<tool_call>"},
     .begin = {JSON_CALL("<tool_call>", "arguments")}, .end = "}</tool_call>", .separator = "\n",
     .hints = {"<tool_call>", "|endofturn|"}},
    {.name = "qwen_3", THINK, HERMES, .hints = {"<tool_call>", "arguments", "<think>"}},
    {.name = "hermes", THINK, HERMES, .hints = {"<tool_call>", "arguments"}},
    {.name = "llama", .lead = "<|python_tag|>", .trigger = {"{\"name\":"},
     .begin = {JSON_CALL("", "parameters")}, .also_begin = {JSON_CALL("", "arguments")}, .end = "}",
     .separator = "; ", .hints = {"<|start_header_id|>", "\"parameters\""}},
    {0}};
// clang-format on

const char *tks_tool_format_name(size_t index) {
    return index < TKS_COUNT_OF(tks_formats) ? tks_formats[index].name : NULL;
}
