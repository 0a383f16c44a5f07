// Prints a text's ids, and the scores of one row. pkg-config must find libbitmill.
//
//	go run both.go TOKENIZER TEXT FOREST VALUE...
package main

// #cgo pkg-config: bitmill
// #include <bitmill.h>
// #include <stdlib.h>
import "C"

import (
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"unsafe"
)

func goError(failure *C.bitmill_error) error {
	defer C.bitmill_error_free(failure)
	return errors.New(C.GoString(C.bitmill_error_message(failure)))
}

func encode(path, text string) ([]uint32, error) {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	var failure *C.bitmill_error
	var tokenizer *C.bitmill_tokenizer
	if C.bitmill_tokenizer_open(name, &tokenizer, &failure) != C.BITMILL_OK {
		return nil, goError(failure)
	}
	defer C.bitmill_tokenizer_free(tokenizer)

	// No call keeps its arguments, so Go's own memory can be lent.
	data := (*C.char)(unsafe.Pointer(unsafe.StringData(text)))
	lent := C.bitmill_text{data: data, size: C.size_t(len(text))}
	var batch *C.bitmill_batch
	if C.bitmill_encode(tokenizer, lent, 0, &batch, &failure) != C.BITMILL_OK {
		return nil, goError(failure)
	}
	defer C.bitmill_batch_free(batch)
	ids := (*uint32)(C.bitmill_batch_ids(batch))
	return slices.Clone(unsafe.Slice(ids, C.bitmill_batch_id_count(batch))), nil
}

func score(path string, row []float64) ([]float64, error) {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	var failure *C.bitmill_error
	var forest *C.bitmill_forest
	if C.bitmill_forest_open(name, &forest, &failure) != C.BITMILL_OK {
		return nil, goError(failure)
	}
	defer C.bitmill_forest_free(forest)

	scores := make([]float64, C.bitmill_forest_output_count(forest))
	from, to := (*C.double)(&row[0]), (*C.double)(&scores[0])
	if C.bitmill_score(forest, from, 1, C.size_t(len(row)), 0, 1, to, &failure) != C.BITMILL_OK {
		return nil, goError(failure)
	}
	return scores, nil
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 5 {
		log.Fatal("usage: both TOKENIZER TEXT FOREST VALUE...")
	}
	var row []float64
	for _, word := range os.Args[4:] {
		row = append(row, must(strconv.ParseFloat(word, 64)))
	}
	for _, numbers := range []any{must(encode(os.Args[1], os.Args[2])), must(score(os.Args[3], row))} {
		fmt.Println(strings.Trim(fmt.Sprint(numbers), "[]"))
	}
}
