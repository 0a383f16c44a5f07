/* Prints a text's ids, and the scores of one row. See docs/c.md for how to build it.
 *
 *   both TOKENIZER TEXT FOREST VALUE... */
#include <bitmill.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bitmill_error* error;

static void check(bitmill_status status) {
  if (status) {
    fprintf(stderr, "%s\n", bitmill_error_message(error));
    exit(1);
  }
}

static void print_ids(const char* path, const char* words) {
  const bitmill_text text = {words, strlen(words)};
  bitmill_tokenizer* tokenizer;
  bitmill_batch* batch;
  check(bitmill_tokenizer_open(path, &tokenizer, &error));
  check(bitmill_encode(tokenizer, text, 0, &batch, &error));
  for (size_t i = 0; i < bitmill_batch_id_count(batch); ++i) {
    printf("%u ", (unsigned)bitmill_batch_ids(batch)[i]);
  }
  putchar('\n');
  bitmill_batch_free(batch);
  bitmill_tokenizer_free(tokenizer);
}

static void print_scores(const char* path, char** values, size_t width) {
  bitmill_forest* forest;
  check(bitmill_forest_open(path, &forest, &error));
  const size_t outputs = bitmill_forest_output_count(forest);
  double* row = calloc(width, sizeof *row);
  double* scores = calloc(outputs, sizeof *scores);
  if (!row || !scores) abort();
  for (size_t i = 0; i < width; ++i) row[i] = strtod(values[i], NULL);
  check(bitmill_score(forest, row, 1, width, 0, 1, scores, &error));
  for (size_t i = 0; i < outputs; ++i) printf("%.17g ", scores[i]);
  putchar('\n');
  free(scores);
  free(row);
  bitmill_forest_free(forest);
}

int main(int count, char** arguments) {
  if (count < 5) {
    fputs("usage: both TOKENIZER TEXT FOREST VALUE...\n", stderr);
    return 2;
  }
  print_ids(arguments[1], arguments[2]);
  print_scores(arguments[3], arguments + 4, (size_t)count - 4);
  return 0;
}
