// Makes each call of the C interface on arbitrary bytes, and records the results to compare them.
#pragma once

#include <bitmill.h>

#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <istream>
#include <memory>
#include <sstream>
#include <string>
#include <tuple>
#include <vector>

#define CHECK(condition) \
  ((condition) ? void() : (std::fprintf(stderr, "failed: %s\n", #condition), std::abort()))

inline std::string all_of(const std::istream& stream) {
  std::ostringstream content;
  content << stream.rdbuf();
  return content.str();
}

// One of the two is set, unless the image was refused.
struct Model {
  explicit Model(const std::string& image) {
    bitmill_tokenizer* new_tokenizer;
    bitmill_forest* new_forest;
    const bitmill_status statuses[]{
        bitmill_tokenizer_from_memory(image.data(), image.size(), &new_tokenizer, nullptr),
        bitmill_forest_from_memory(image.data(), image.size(), &new_forest, nullptr)};
    CHECK(!statuses[0] == !!new_tokenizer && !statuses[1] == !!new_forest);
    CHECK(statuses[0] != BITMILL_ERROR_INTERNAL && statuses[1] != BITMILL_ERROR_INTERNAL);
    tokenizer.reset(new_tokenizer, bitmill_tokenizer_free);
    forest.reset(new_forest, bitmill_forest_free);
  }
  explicit operator bool() const { return tokenizer || forest; }

  std::shared_ptr<bitmill_tokenizer> tokenizer;
  std::shared_ptr<bitmill_forest> forest;
};

class Calls {
 public:
  // If `spoilt` is not 0, the argument with that number among those of all calls is made bad.
  Calls(const Model& model, std::string_view input, size_t threads, size_t spoilt = 0)
      : input_(input), threads_(threads), until_spoilt_(spoilt) {
    if (model.tokenizer) use(model.tokenizer.get());
    if (model.forest) use(model.forest.get());
  }

  const std::string& results() const { return results_; }

 private:
  template <class T>
  void record(const T* items, size_t count) {
    if (count) results_.append(reinterpret_cast<const char*>(items), count * sizeof(T));
  }
  void record(int64_t number) { record(&number, 1); }
  void record(bitmill_text text) { record(text.data, text.size); }
  void record_and_free(bitmill_string* text) {
    CHECK(bitmill_string_data(text)[bitmill_string_size(text)] == 0);
    record(bitmill_string_data(text), bitmill_string_size(text));
    bitmill_string_free(text);
  }

  template <class T>
  void spoil(T& argument) const {
    const size_t impossible[]{SIZE_MAX, SIZE_MAX / 2 + 1, SIZE_MAX / 2 + 2};
    const size_t size = impossible[input_.size() % 3];
    if constexpr (std::is_pointer_v<T>) {
      argument = nullptr;
    } else if constexpr (std::is_integral_v<T>) {
      argument = static_cast<T>(size);
    } else {
      argument = input_.size() % 2 ? bitmill_text{nullptr, 1} : bitmill_text{argument.data, size};
    }
  }

  template <class... Parameters>
  bool succeeds(bitmill_status (*function)(Parameters...), auto... given) {
    bitmill_error* error = nullptr;
    std::tuple<Parameters...> arguments(given..., &error);
    std::apply([&](auto&... each) { ((--until_spoilt_ ? void() : spoil(each)), ...); }, arguments);
    std::get<bitmill_error**>(arguments) = &error;
    const bitmill_status status = std::apply(function, arguments);
    CHECK(status == bitmill_error_status(error) && status != BITMILL_ERROR_INTERNAL);
    CHECK(status ? *bitmill_error_message(error) : !error);
    bitmill_error_free(error);
    record(status);
    return !status;
  }

  // The flag, or 0, as the input's size decides.
  uint32_t maybe(uint32_t flag) const { return (input_.size() * 0x9E3779B1u >> 16) & flag; }

  bitmill_text part(size_t from, size_t size = SIZE_MAX) const {
    const std::string_view text = input_.substr(from, size);
    return {text.data(), text.size()};
  }

  void use(const bitmill_tokenizer* tokenizer) {
    std::vector<uint32_t> ids = encode(tokenizer);
    for (size_t at = 1; at < input_.size() && at < 64; at += 2) {
      const uint32_t number = uint8_t(input_[at - 1]) << 8 | uint8_t(input_[at]);
      ids.push_back(number % (bitmill_vocab_size(tokenizer) + 2));
    }
    const uint32_t flags = maybe(BITMILL_SKIP_SPECIAL_TOKENS) | maybe(BITMILL_SKIP_UNKNOWN_IDS);
    bitmill_string* text;
    if (succeeds(bitmill_decode, tokenizer, ids.data(), ids.size(), flags, &text)) {
      record_and_free(text);
    }
    stream(tokenizer, ids, flags);

    const uint32_t last = ids.empty() ? UINT32_MAX : ids.back();
    int64_t id;
    if (succeeds(bitmill_token_to_id, tokenizer, part(0, 3), &id)) record(id);
    for (const auto look_up : {bitmill_id_to_token, bitmill_token_bytes}) {
      if (succeeds(look_up, tokenizer, last, &text) && text) record_and_free(text);
    }
    for (const auto role : {bitmill_bos_id, bitmill_eos_id, bitmill_pad_id})
      record(role(tokenizer));
  }

  std::vector<uint32_t> encode(const bitmill_tokenizer* tokenizer) {
    const uint32_t flags =
        maybe(BITMILL_NO_ADD_SPECIAL_TOKENS) | maybe(BITMILL_PARSE_SPECIAL_TOKENS);
    const bitmill_text texts[]{part(0), {nullptr, 0}, part(input_.rfind(' ') + 1)};
    std::vector<uint32_t> ids;
    bitmill_batch* batch;
    if (succeeds(bitmill_encode, tokenizer, texts[0], flags, &batch)) {
      ids.assign(bitmill_batch_ids(batch),
                 bitmill_batch_ids(batch) + bitmill_batch_id_count(batch));
      bitmill_batch_free(batch);
    }
    const uint32_t offsets = maybe(BITMILL_OFFSETS);
    if (succeeds(bitmill_encode_batch, tokenizer, texts, 3, flags | offsets, threads_, &batch)) {
      record(bitmill_batch_ids(batch), bitmill_batch_id_count(batch));
      record(bitmill_batch_starts(batch), bitmill_batch_text_count(batch) + 1);
      record(bitmill_batch_offsets(batch), offsets ? 2 * bitmill_batch_id_count(batch) : 0);
      bitmill_batch_free(batch);
    }
    uint64_t counts[3];
    if (succeeds(bitmill_count, tokenizer, texts, 3, flags, threads_, counts)) record(counts, 3);
    return ids;
  }

  void stream(const bitmill_tokenizer* tokenizer, const std::vector<uint32_t>& ids,
              uint32_t flags) {
    const bitmill_text stops[]{part(input_.size() / 2, 2), part(input_.size() / 3, 5)};
    const size_t prompt = ids.size() / 4, stop_count = input_.size() % 3;
    bitmill_stream* stream;
    if (!succeeds(bitmill_stream_new, tokenizer, ids.data(), prompt, stops, stop_count, flags,
                  &stream)) {
      return;
    }
    bitmill_text text;
    for (size_t at = prompt; at < ids.size() && at < prompt + 200; ++at) {
      if (succeeds(bitmill_stream_push, stream, ids[at], &text)) record(text);
    }
    if (succeeds(bitmill_stream_flush, stream, &text)) record(text);
    record(bitmill_stream_stopped(stream));
    bitmill_stream_free(stream);
  }

  void use(const bitmill_forest* forest) {
    const size_t width = bitmill_forest_feature_count(forest), count = input_.size() / width;
    std::vector<double> values(count * width), scores(count * bitmill_forest_output_count(forest));
    double label;
    std::vector<bool> is_label(count ? width : 0);
    for (size_t at = 0; at < is_label.size(); ++at) {
      is_label[at] = !bitmill_forest_integer_label(forest, at, 0, &label, nullptr);
    }
    for (size_t at = 0; at < values.size(); ++at) {
      const auto byte = static_cast<int8_t>(input_[at]);
      values[at] = byte % 8 ? byte / 2.0 : std::bit_cast<float>(byte << 24 | 0xFFFFFF);
      // CatBoost takes nothing else for a category
      if (is_label[at % width] && (byte % 8 || input_.size() % 4) &&
          !bitmill_forest_integer_label(forest, at % width, byte % 16, &label, nullptr)) {
        values[at] = label;
      }
    }
    const size_t feature = input_.size() % (width + 1);
    record(bitmill_forest_feature_name(forest, feature));
    if (succeeds(bitmill_forest_text_label, forest, feature, part(0, 2), &label)) record(&label, 1);
    if (succeeds(bitmill_forest_integer_label, forest, feature, count, &label)) record(&label, 1);

    const auto score = [&](auto function, auto... rows) {
      if (succeeds(function, forest, rows..., maybe(BITMILL_RAW), threads_, scores.data())) {
        for (const double value : scores)
          record(value == value ? std::bit_cast<int64_t>(value) : -1);
      }
    };
    const size_t sizes[]{count / 3, 0, count - count / 3}, shared[]{feature, width / 2};
    score(bitmill_score, values.data(), count, width);
    score(bitmill_score_groups, values.data(), count, width, sizes, 3);
    if (count && width >= 2) {
      score(bitmill_score_candidates, shared, values.data(), 2, values.data(), count, width - 2);
    }
  }

  std::string_view input_;
  size_t threads_, until_spoilt_;
  std::string results_;
};
