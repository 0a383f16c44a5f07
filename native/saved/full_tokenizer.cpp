#include "saved/full_tokenizer.h"

#include <numeric>

namespace bitmill::saved {
namespace {

Poll never_stopping() {
  return Poll([] {});
}

std::optional<u32> optional_id(Json id) {
  if (id.is_null()) return {};
  return static_cast<u32>(id.number());
}

}  // namespace

FullTokenizer::FullTokenizer(Bytes image, const std::string& instruction_set)
    : plain_(image, instruction_set),
      lexicon_(section("names")),
      finisher_(section("trims")),
      aligner_(plain_.tables_.section("aligner"), plain_.encoder_),
      prefix_(plain_.tables_.array<u32>("template.prefix")),
      suffix_(plain_.tables_.array<u32>("template.suffix")) {
  const Json ids = plain_.standalone_["ids"];
  bos_id = optional_id(ids["bos"]);
  eos_id = optional_id(ids["eos"]);
  pad_id = optional_id(ids["pad"]);
  if (plain_.standalone_["cannot_decode"].is_null()) {
    detokenizer_.emplace(section("text"), plain_.decoder_, plain_.splitter_.kernels());
  }
}

Image FullTokenizer::section(const std::string& name) const {
  if (plain_.standalone_.is_null()) throw VersionError();
  return plain_.standalone_tables_.section(name);
}

EncodedBatch FullTokenizer::encode(std::span<const Text> texts, EncodeOptions options,
                                   size_t threads) const {
  const Encoder& encoder = plain_.encoder_;
  if (texts.size() != 1 || threads > 1) {
    return encoder.encode_batch(texts, options, threads, never_stopping());
  }
  EncodedBatch batch;  // planning tasks would take as long as encoding a short text
  batch.ids.room(0);
  encoder.encode(texts[0], 0, texts[0].size, options, *Encoder::Loan(encoder), batch.ids);
  const i64 starts[]{0, static_cast<i64>(batch.ids.size())};
  batch.starts.append(starts);
  return batch;
}

BatchWithOffsets FullTokenizer::encode_with_offsets(std::span<const Text> texts,
                                                    EncodeOptions options, size_t threads) const {
  const Aligned aligned =
      aligner_.align_batch(texts, options.parse_special_tokens, threads, never_stopping());
  BatchWithOffsets batch;
  batch.ids.room(aligned.ids.size());
  batch.offsets.room(aligned.offsets.size());
  const auto add_template = [&](std::span<const u32> ids) {
    if (!options.add_special_tokens) return;
    batch.ids.append(ids);
    std::fill_n(batch.offsets.room(2 * ids.size()), 2 * ids.size(), 0);
    batch.offsets.advance(2 * ids.size());
  };
  batch.starts.push(0);
  for (size_t index = 0, first = 0; index < texts.size(); first = aligned.ends[index++]) {
    const auto ids = aligned.ids.view().subspan(first, aligned.ends[index] - first);
    const std::span offsets(aligned.offsets.data() + 2 * first, 2 * ids.size());
    finisher_.finish({texts[index].units<u8>(), texts[index].size}, ids, offsets);
    add_template(prefix_);
    batch.ids.append(ids);
    batch.offsets.append(offsets);
    add_template(suffix_);
    batch.starts.push(static_cast<i64>(batch.ids.size()));
  }
  return batch;
}

std::vector<u64> FullTokenizer::count(std::span<const Text> texts, EncodeOptions options,
                                      size_t threads) const {
  const Encoder& encoder = plain_.encoder_;
  std::vector<size_t> firsts{0};
  for (size_t index = 0, size = 0; index < texts.size(); ++index) {
    size += texts[index].size + 1;
    if (size < encoder.task_size() && index + 1 < texts.size()) continue;
    firsts.push_back(index + 1);
    size = 0;
  }
  std::vector<u64> counts(texts.size());
  const auto run_task = [&](size_t task, size_t) {
    const auto some = texts.subspan(firsts[task], firsts[task + 1] - firsts[task]);
    std::vector<i64> ends(some.size());
    const Encoder::Loan worker(encoder);
    worker->ids.clear();
    size_t done = 0;
    try {
      encoder.encode_each(some, options, *worker, worker->ids, ends.data(), done);
    } catch (const InputError& error) {
      throw InputError("text " + std::to_string(firsts[task] + done) + ": " + error.what());
    }
    std::adjacent_difference(ends.begin(), ends.end(), &counts[firsts[task]]);
  };
  run_in_parallel(firsts.size() - 1, threads, run_task, never_stopping());
  return counts;
}

const Detokenizer& FullTokenizer::detokenizer() const {
  if (detokenizer_) return *detokenizer_;
  throw UnsupportedError("this tokenizer has a decoder that runs only in Python: " +
                         plain_.standalone_["cannot_decode"].text());
}

}  // namespace bitmill::saved
