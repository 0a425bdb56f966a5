// Writes JSON that fits a schema, through cgo: go run . TOKENIZER EOS_ID
// pkg-config must find toksieve.
package main

/*
#cgo pkg-config: toksieve
#include <stdlib.h>
#include <toksieve/toksieve.h>

// cgo forbids Go pointers inside a struct that C is given, so these two are built in C.
static tks_status load(const char *path, int32_t eos, tks_vocab **vocab, tks_error *error) {
    tks_vocab_options options;
    tks_vocab_options_init(&options, sizeof options);
    options.eos_ids = &eos;
    options.eos_count = 1;
    return tks_vocab_from_file(path, &options, vocab, error);
}

static tks_status sample(tks_sampler *sampler, const float *logits, size_t width,
                         const uint32_t *mask, int32_t *token, tks_error *error) {
    const tks_row row = {logits, TKS_DTYPE_F32, width, mask, tks_mask_words(width)};
    return tks_sampler_sample(sampler, &row, TKS_NEXT_STEP, token, error);
}
*/
import "C"

import (
	"fmt"
	"log"
	"os"
	"strconv"
	"unsafe"
)

const schema = `{"type": "array", "minItems": 2, "maxItems": 5, "items": {"enum": ["red", "green"]}}`

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: go run . TOKENIZER EOS_ID")
	}
	eos, err := strconv.ParseInt(os.Args[2], 10, 32)
	if err != nil {
		log.Fatal(err)
	}
	// Errors come back through an argument, so a goroutine may change threads between calls.
	var fault C.tks_error
	check := func(status C.tks_status) {
		if status != C.TKS_OK {
			log.Fatal(C.GoString(&fault.message[0]))
		}
	}
	path, source := C.CString(os.Args[1]), C.CString(schema)
	defer C.free(unsafe.Pointer(path))
	defer C.free(unsafe.Pointer(source))

	var vocab *C.tks_vocab
	check(C.load(path, C.int32_t(eos), &vocab, &fault))
	defer C.tks_vocab_free(vocab)
	var options C.tks_grammar_options
	C.tks_grammar_options_init(&options, C.sizeof_tks_grammar_options)
	options.max_whitespace = 0
	var grammar *C.tks_grammar
	check(C.tks_grammar_compile(vocab, C.TKS_GRAMMAR_JSON_SCHEMA, source, C.size_t(len(schema)),
		&options, &grammar, &fault))
	defer C.tks_grammar_free(grammar)
	var matcher *C.tks_matcher
	check(C.tks_matcher_new(grammar, nil, &matcher, &fault))
	defer C.tks_matcher_free(matcher)
	var sampler *C.tks_sampler
	check(C.tks_sampler_new(nil, &sampler, &fault))
	defer C.tks_sampler_free(sampler)

	width := C.tks_vocab_width(vocab)
	logits := make([]C.float, width) // a model would write these at each step
	mask := make([]C.uint32_t, C.tks_mask_words(width))
	for {
		var token C.int32_t
		check(C.tks_matcher_fill(matcher, &mask[0], C.size_t(len(mask)), nil, &fault))
		check(C.sample(sampler, &logits[0], width, &mask[0], &token, &fault))
		check(C.tks_matcher_accept(matcher, token, &fault))
		if C.tks_matcher_is_terminated(matcher) {
			break
		}
		piece := C.tks_vocab_piece(vocab, token)
		fmt.Print(C.GoStringN(piece.data, C.int(piece.length)))
	}
	fmt.Println()
}
