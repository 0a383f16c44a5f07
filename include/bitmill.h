/* bitmill's C interface: runs the tokenizers and tree ensembles that `bitmill compile` has saved,
 * with the results that Python gives.
 *
 *   #include <bitmill.h>
 *   #include <stdio.h>
 *
 *   int main(void) {
 *     bitmill_tokenizer* tokenizer = NULL;
 *     bitmill_batch* batch = NULL;
 *     const bitmill_text text = {"Hello, world", 12};
 *     bitmill_status status = bitmill_tokenizer_open("gpt2.bitmill", &tokenizer, NULL);
 *     if (!status) status = bitmill_encode(tokenizer, text, 0, &batch, NULL);
 *     for (size_t i = 0; i < bitmill_batch_id_count(batch); ++i)
 *       printf("%u\n", (unsigned)bitmill_batch_ids(batch)[i]);
 *     bitmill_batch_free(batch);
 *     bitmill_tokenizer_free(tokenizer);
 *     return status;
 *   }
 *
 * Ownership
 * - What a call gives through a pointer to a handle is the caller's, to pass once to its `_free`
 *   function. Those accept null. After a failure the handle is null.
 * - A pointer that is read from a handle is borrowed, and is valid until that handle is freed.
 * - No call keeps its arguments, except that a stream needs its tokenizer.
 *
 * Failures
 * - A call that can fail returns a status. If its last argument is not null, it also sets that to
 *   an error with a message, or to null on success. No exception leaves the library.
 * - A call that returns no status gives 0 or null for a null handle.
 *
 * Threads
 * - Any number of threads may share a handle. A stream is for one thread at a time.
 * - `threads` is the most that a call may use. 0 stands for BITMILL_THREADS, or else for one on
 *   each CPU. Results never depend on it. A call without it runs on the caller's thread.
 */
#ifndef BITMILL_H
#define BITMILL_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__) && !defined(_WIN32)
#define BITMILL_API __attribute__((visibility("default")))
#else
#define BITMILL_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t bitmill_status;
enum {
  BITMILL_OK = 0,
  BITMILL_ERROR_ARGUMENT = 1,    /* a null pointer, an impossible size, or an unknown flag */
  BITMILL_ERROR_INPUT = 2,       /* bad text, ids or rows */
  BITMILL_ERROR_FILE = 3,        /* the file cannot be read */
  BITMILL_ERROR_FORMAT = 4,      /* not an image of this kind, or a damaged one */
  BITMILL_ERROR_VERSION = 5,     /* another release's tables; `bitmill compile` refreshes them */
  BITMILL_ERROR_UNSUPPORTED = 6, /* this needs Python */
  BITMILL_ERROR_LIMIT = 7,
  BITMILL_ERROR_MEMORY = 8,
  BITMILL_ERROR_INTERNAL = 9
};

typedef struct bitmill_error bitmill_error;
BITMILL_API bitmill_status bitmill_error_status(const bitmill_error* error);
BITMILL_API const char* bitmill_error_message(const bitmill_error* error);
BITMILL_API void bitmill_error_free(bitmill_error* error);

BITMILL_API const char* bitmill_version(void);

/* Borrowed UTF-8, which needs no zero at its end. */
typedef struct bitmill_text {
  const char* data;
  size_t size;
} bitmill_text;

/* ---- Tokenizers ---- */

typedef struct bitmill_tokenizer bitmill_tokenizer;

/* Both verify the image's checksum. The path is UTF-8. Memory is copied. */
BITMILL_API bitmill_status bitmill_tokenizer_open(const char* path, bitmill_tokenizer** tokenizer,
                                                  bitmill_error** error);
BITMILL_API bitmill_status bitmill_tokenizer_from_memory(const void* image, size_t size,
                                                         bitmill_tokenizer** tokenizer,
                                                         bitmill_error** error);
BITMILL_API void bitmill_tokenizer_free(bitmill_tokenizer* tokenizer);

/* Flags for encoding. With none, a call does what Python's does by default. */
enum {
  BITMILL_NO_ADD_SPECIAL_TOKENS = 1,
  BITMILL_PARSE_SPECIAL_TOKENS = 2,
  BITMILL_NO_PARSE_SPECIAL_TOKENS = 4, /* for text that you do not trust */
  BITMILL_OFFSETS = 8
};

/* The ids of one or more texts, end to end. */
typedef struct bitmill_batch bitmill_batch;

BITMILL_API bitmill_status bitmill_encode(const bitmill_tokenizer* tokenizer, bitmill_text text,
                                          uint32_t flags, bitmill_batch** batch,
                                          bitmill_error** error);
BITMILL_API bitmill_status bitmill_encode_batch(const bitmill_tokenizer* tokenizer,
                                                const bitmill_text* texts, size_t text_count,
                                                uint32_t flags, size_t threads,
                                                bitmill_batch** batch, bitmill_error** error);
/* Writes each text's number of ids. */
BITMILL_API bitmill_status bitmill_count(const bitmill_tokenizer* tokenizer,
                                         const bitmill_text* texts, size_t text_count,
                                         uint32_t flags, size_t threads, uint64_t* counts,
                                         bitmill_error** error);

BITMILL_API size_t bitmill_batch_text_count(const bitmill_batch* batch);
BITMILL_API size_t bitmill_batch_id_count(const bitmill_batch* batch);
BITMILL_API const uint32_t* bitmill_batch_ids(const bitmill_batch* batch);
/* Text i has the ids from starts[i] to starts[i + 1]. */
BITMILL_API const uint64_t* bitmill_batch_starts(const bitmill_batch* batch);
/* Each id's begin and end, in bytes of its text, or 0 and 0 if the template added it. Null without
 * BITMILL_OFFSETS. */
BITMILL_API const uint64_t* bitmill_batch_offsets(const bitmill_batch* batch);
BITMILL_API void bitmill_batch_free(bitmill_batch* batch);

/* Flags for decoding. */
enum { BITMILL_SKIP_SPECIAL_TOKENS = 16, BITMILL_SKIP_UNKNOWN_IDS = 32 };

/* Text that the caller owns. A zero follows it, and it may have others within. */
typedef struct bitmill_string bitmill_string;
BITMILL_API const char* bitmill_string_data(const bitmill_string* string);
BITMILL_API size_t bitmill_string_size(const bitmill_string* string);
BITMILL_API void bitmill_string_free(bitmill_string* string);

/* Bytes that are not UTF-8 become U+FFFD. A few rare decoders are unsupported, also in streams. */
BITMILL_API bitmill_status bitmill_decode(const bitmill_tokenizer* tokenizer, const uint32_t* ids,
                                          size_t id_count, uint32_t flags, bitmill_string** text,
                                          bitmill_error** error);

/* Decodes ids as they arrive, after those of a prompt, and ends before the first stop string. */
typedef struct bitmill_stream bitmill_stream;

BITMILL_API bitmill_status bitmill_stream_new(const bitmill_tokenizer* tokenizer,
                                              const uint32_t* prompt, size_t prompt_count,
                                              const bitmill_text* stops, size_t stop_count,
                                              uint32_t flags, bitmill_stream** stream,
                                              bitmill_error** error);
/* These give whole characters, which are valid until the stream's next call. A flush gives what was
 * held back, and the next push begins a new text. */
BITMILL_API bitmill_status bitmill_stream_push(bitmill_stream* stream, uint32_t id,
                                               bitmill_text* text, bitmill_error** error);
BITMILL_API bitmill_status bitmill_stream_flush(bitmill_stream* stream, bitmill_text* text,
                                                bitmill_error** error);
/* 1 plus the index of the stop string that ended the text, or 0. */
BITMILL_API size_t bitmill_stream_stopped(const bitmill_stream* stream);
BITMILL_API void bitmill_stream_free(bitmill_stream* stream);

/* Look-ups. An absent id is -1, and an absent text is null; a null handle gives the same. */
BITMILL_API size_t bitmill_vocab_size(const bitmill_tokenizer* tokenizer);
BITMILL_API int64_t bitmill_bos_id(const bitmill_tokenizer* tokenizer);
BITMILL_API int64_t bitmill_eos_id(const bitmill_tokenizer* tokenizer);
BITMILL_API int64_t bitmill_pad_id(const bitmill_tokenizer* tokenizer);
/* Tokens are written as tokenizer.json writes them. */
BITMILL_API bitmill_status bitmill_token_to_id(const bitmill_tokenizer* tokenizer,
                                               bitmill_text token, int64_t* id,
                                               bitmill_error** error);
BITMILL_API bitmill_status bitmill_id_to_token(const bitmill_tokenizer* tokenizer, uint32_t id,
                                               bitmill_string** token, bitmill_error** error);
BITMILL_API bitmill_status bitmill_token_bytes(const bitmill_tokenizer* tokenizer, uint32_t id,
                                               bitmill_string** bytes, bitmill_error** error);

/* ---- Forests ---- */

typedef struct bitmill_forest bitmill_forest;

BITMILL_API bitmill_status bitmill_forest_open(const char* path, bitmill_forest** forest,
                                               bitmill_error** error);
BITMILL_API bitmill_status bitmill_forest_from_memory(const void* image, size_t size,
                                                      bitmill_forest** forest,
                                                      bitmill_error** error);
BITMILL_API void bitmill_forest_free(bitmill_forest* forest);

BITMILL_API size_t bitmill_forest_feature_count(const bitmill_forest* forest);
BITMILL_API size_t bitmill_forest_output_count(const bitmill_forest* forest);
/* Its `data` is null if the model has no names, or no such feature. */
BITMILL_API bitmill_text bitmill_forest_feature_name(const bitmill_forest* forest, size_t feature);

/* These give the value that stands for a category's label in a row. It may be kept for as long as
 * the image is the same. An unseen label gives NaN, or for XGBoost an error, as in Python.
 * CatBoost's categories, and scikit-learn's that are text, take no other values. Where LightGBM's
 * file does not say which columns had labels, they fail until `bitmill compile --categorical` has
 * said so. */
BITMILL_API bitmill_status bitmill_forest_text_label(const bitmill_forest* forest, size_t feature,
                                                     bitmill_text label, double* value,
                                                     bitmill_error** error);
BITMILL_API bitmill_status bitmill_forest_integer_label(const bitmill_forest* forest,
                                                        size_t feature, int64_t label,
                                                        double* value, bitmill_error** error);

/* A flag for scoring: leave out the link function, such as the sigmoid. */
enum { BITMILL_RAW = 64 };

/* A matrix lies row by row, with NaN for missing values. `scores` must have room for each row's
 * outputs. Groups and a context affect speed, but never scores. */
BITMILL_API bitmill_status bitmill_score(const bitmill_forest* forest, const double* rows,
                                         size_t row_count, size_t column_count, uint32_t flags,
                                         size_t threads, double* scores, bitmill_error** error);
BITMILL_API bitmill_status bitmill_score_groups(const bitmill_forest* forest, const double* rows,
                                                size_t row_count, size_t column_count,
                                                const size_t* group_sizes, size_t group_count,
                                                uint32_t flags, size_t threads, double* scores,
                                                bitmill_error** error);
/* All candidates share the context's features. Their columns are the others, in the model's order.
 */
BITMILL_API bitmill_status bitmill_score_candidates(
    const bitmill_forest* forest, const size_t* context_features, const double* context_values,
    size_t context_count, const double* candidates, size_t row_count, size_t column_count,
    uint32_t flags, size_t threads, double* scores, bitmill_error** error);

#ifdef __cplusplus
}
#endif

#endif
