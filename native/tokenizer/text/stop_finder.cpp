#include "tokenizer/text/stop_finder.h"

#include "core/errors.h"

namespace bitmill {

// How many bytes match after one more, if `count` did before.
size_t StopFinder::Matcher::after(size_t count, u8 byte) const {
  while (count && stop[count] != byte) count = borders[count];
  return count + (stop[count] == byte);
}

void StopFinder::add(Bytes stop) {
  if (stop.empty()) throw InputError("a stop string must not be empty");
  Matcher matcher{{stop.begin(), stop.end()}, std::vector<size_t>(stop.size())};
  for (size_t size = 2; size < stop.size(); ++size) {
    matcher.borders[size] = matcher.after(matcher.borders[size - 1], stop[size - 1]);
  }
  matchers_.push_back(std::move(matcher));
}

void StopFinder::push(Bytes text, Buffer<u8>& to) {
  if (found_) return;
  to.room(held().size() + text.size());  // before any state changes, since it may throw
  to.append(held());
  for (const u8 byte : text) {
    to.push(byte);
    size_t longest = 0;
    for (Matcher& matcher : matchers_) {
      matcher.matched = matcher.after(matcher.matched, byte);
      if (matcher.matched == matcher.stop.size() && matcher.matched > longest) {
        longest = matcher.matched;
        found_ = &matcher - matchers_.data();
      }
    }
    if (found_) {
      to.truncate(to.size() - longest);
      return forget();
    }
  }
  to.truncate(to.size() - held().size());
}

void StopFinder::flush(Buffer<u8>& to) {
  to.append(held());
  forget();
}

void StopFinder::restart() {
  forget();
  found_.reset();
}

Bytes StopFinder::held() const {
  Bytes longest;
  for (const Matcher& matcher : matchers_) {
    if (matcher.matched > longest.size()) longest = {matcher.stop.data(), matcher.matched};
  }
  return longest;
}

void StopFinder::forget() {
  for (Matcher& matcher : matchers_) matcher.matched = 0;
}

}  // namespace bitmill
