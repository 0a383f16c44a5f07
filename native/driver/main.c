/* Encodes, decodes and scores with a saved image, in C99 and through bitmill.h alone. */
#include <bitmill.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#include <windows.h>
/* This needs windows.h before it. */
#include <shellapi.h>
#endif

static const char usage[] =
    "usage: bitmill-driver COMMAND IMAGE < INPUT\n"
    "\n"
    "  encode  UTF-8 text to ids\n"
    "  decode  ids to text\n"
    "  score   a row of numbers a line to raw scores; a blank line ends a group\n"
    "          (a category whose label is a word may be written =word)\n"
    "\n"
    "BITMILL_SIMD and BITMILL_THREADS choose the instruction set and the number of threads.\n";

#define BLANKS " \t\r\v\f"

static bitmill_error* error;

static void fail(const char* format, ...) {
  va_list values;
  va_start(values, format);
  fputs("bitmill-driver: ", stderr);
  vfprintf(stderr, format, values);
  fputc('\n', stderr);
  va_end(values);
  exit(1);
}

static void check(bitmill_status status) {
  if (status) fail("%s", bitmill_error_message(error));
}

static void* resized(void* items, size_t count, size_t item_size) {
  items = count < SIZE_MAX / item_size ? realloc(items, (count + 1) * item_size) : NULL;
  if (!items) fail("out of memory");
  return items;
}

/* Makes room for an item after `count` others, by doubling. */
static void* with_room(void* items, size_t count, size_t item_size) {
  return count & (count - 1) ? items : resized(items, 2 * count, item_size);
}

/* A zero follows what this returns. */
static char* read_input(size_t* size) {
  char* input = NULL;
  *size = 0;
  for (size_t room = 1 << 16; !feof(stdin); room *= 2) {
    input = resized(input, room, 1);
    *size += fread(input + *size, 1, room - *size, stdin);
    if (ferror(stdin)) fail("cannot read the input");
  }
  input[*size] = 0;
  return input;
}

static void encode(const bitmill_tokenizer* tokenizer) {
  size_t size;
  char* input = read_input(&size);
  const bitmill_text text = {input, size};
  bitmill_batch* batch;
  check(bitmill_encode_batch(tokenizer, &text, 1, 0, 0, &batch, &error));
  const uint32_t* ids = bitmill_batch_ids(batch);
  for (size_t at = 0, count = bitmill_batch_id_count(batch); at < count; ++at) {
    printf(at ? " %lu" : "%lu", (unsigned long)ids[at]);
  }
  putchar('\n');
  bitmill_batch_free(batch);
  free(input);
}

static void decode(const bitmill_tokenizer* tokenizer) {
  size_t size, count = 0;
  char* input = read_input(&size);
  if (strlen(input) != size) fail("expected a whole number");
  uint32_t* ids = NULL;
  for (char* word = strtok(input, BLANKS "\n"); word; word = strtok(NULL, BLANKS "\n")) {
    if (word[strspn(word, "0123456789")]) fail("expected a whole number");
    const unsigned long long id = strtoull(word, NULL, 10);
    if (id > UINT32_MAX) fail("id %s is not in the vocabulary", word);
    ids = with_room(ids, count, sizeof *ids);
    ids[count++] = (uint32_t)id;
  }
  bitmill_string* text;
  check(bitmill_decode(tokenizer, ids, count, 0, &text, &error));
  fwrite(bitmill_string_data(text), 1, bitmill_string_size(text), stdout);
  bitmill_string_free(text);
  free(ids);
  free(input);
}

typedef struct {
  double* values;
  size_t* group_sizes;
  size_t value_count, row_count, group_count;
} table;

static void start_group(table* rows) {
  rows->group_sizes = with_room(rows->group_sizes, rows->group_count, sizeof(size_t));
  rows->group_sizes[rows->group_count++] = 0;
}

static double value_of(const char* word, const bitmill_forest* forest, size_t feature) {
  double value;
  if (*word == '=') {
    const bitmill_text label = {word + 1, strlen(word + 1)};
    check(bitmill_forest_text_label(forest, feature, label, &value, &error));
  } else {
    char* end;
    value = strtod(word, &end);
    if (*end) fail("expected numbers or nan, with spaces between them");
  }
  return value;
}

/* Returns how many values the line has. */
static size_t add_values(table* rows, char* line, const bitmill_forest* forest) {
  const size_t before = rows->value_count;
  for (char* word = strtok(line, BLANKS); word; word = strtok(NULL, BLANKS)) {
    rows->values = with_room(rows->values, rows->value_count, sizeof(double));
    rows->values[rows->value_count] = value_of(word, forest, rows->value_count - before);
    ++rows->value_count;
  }
  return rows->value_count - before;
}

static table read_rows(const bitmill_forest* forest) {
  const size_t width = bitmill_forest_feature_count(forest);
  size_t size;
  char* input = read_input(&size);
  if (strlen(input) != size) fail("expected numbers or nan, with spaces between them");
  table rows = {0};
  start_group(&rows);
  for (char *line = input, *end; line < input + size; line = end + 1) {
    end = line + strcspn(line, "\n");
    *end = 0;
    const size_t count = add_values(&rows, line, forest);
    if (count == 0) {
      start_group(&rows);
    } else if (count == width) {
      ++rows.row_count;
      ++rows.group_sizes[rows.group_count - 1];
    } else {
      fail("row %zu does not have %zu values", rows.row_count + 1, width);
    }
  }
  free(input);
  return rows;
}

static void score(const bitmill_forest* forest) {
  const size_t width = bitmill_forest_feature_count(forest);
  const size_t outputs = bitmill_forest_output_count(forest);
  const table rows = read_rows(forest);
  double* scores = resized(NULL, rows.row_count, outputs * sizeof *scores);
  check(bitmill_score_groups(forest, rows.values, rows.row_count, width, rows.group_sizes,
                             rows.group_count, BITMILL_RAW, 0, scores, &error));
  for (size_t at = 0; at < rows.row_count * outputs; ++at) {
    printf("%.17g%c", scores[at], (at + 1) % outputs ? ' ' : '\n');
  }
  free(scores);
  free(rows.group_sizes);
  free(rows.values);
}

static int run(const char* command, const char* path) {
  if (!strcmp(command, "encode") || !strcmp(command, "decode")) {
    bitmill_tokenizer* tokenizer;
    check(bitmill_tokenizer_open(path, &tokenizer, &error));
    (strcmp(command, "encode") ? decode : encode)(tokenizer);
    bitmill_tokenizer_free(tokenizer);
  } else if (!strcmp(command, "score")) {
    bitmill_forest* forest;
    check(bitmill_forest_open(path, &forest, &error));
    score(forest);
    bitmill_forest_free(forest);
  } else {
    fputs(usage, stderr);
    return 2;
  }
  if (fflush(stdout) || ferror(stdout)) fail("cannot write the output");
  return 0;
}

int main(int count, char** arguments) {
  if (count != 3) return run("", "");
#ifdef _WIN32
  /* Here the streams would change line ends, and `arguments` are not UTF-8. */
  _setmode(_fileno(stdin), _O_BINARY);
  _setmode(_fileno(stdout), _O_BINARY);
  static char path[3 * 32768];
  wchar_t** wide = CommandLineToArgvW(GetCommandLineW(), &count);
  if (!wide || count != 3 ||
      !WideCharToMultiByte(CP_UTF8, 0, wide[2], -1, path, sizeof path, NULL, NULL)) {
    fail("cannot read the image's path");
  }
  LocalFree(wide);
  arguments[2] = path;
#endif
  return run(arguments[1], arguments[2]);
}
