#include "client/output_copier.h"

#include <thread>

#include "client/listing.h"
#include "client/output.h"
#include "client/requests.h"

namespace besd {

void OutputCopier::catch_up() {
  skip_to_tail();
  copy_new(output_);
  copy_new(errors_);
}

bool OutputCopier::copy_next() {
  skip_to_tail();
  OutputPart part;
  try {
    part = service_.follow_output(id_, output_.copied, errors_.copied, long_poll_seconds);
  } catch (const Unreachable&) {
    throw;
  } catch (const std::runtime_error&) {
    catch_up();  // catch_up() meets the same refusal, and names the cause.
    return false;
  }
  if (was_requeued(part)) {
    if (rewind_if_rewritten(output_)) part.output.clear();
    if (rewind_if_rewritten(errors_)) part.errors.clear();
  }
  copy(output_, part.output);
  copy(errors_, part.errors);
  // A job that prints all the time then costs at most 20 requests a second.
  const size_t size = part.output.size() + part.errors.size();
  if (size > 0 && size < 64 << 10) std::this_thread::sleep_for(50ms);
  return !part.has_ended;
}

// A log that the service will not give is named once, and costs neither the other log nor the wait for the
// job.
FilePart OutputCopier::read(Stream& stream, Count offset, MaybeCount length) {
  try {
    if (!stream.is_refused) return service_.read_file(id_, stream.name, "", offset, length);
  } catch (const Unreachable&) {
    throw;
  } catch (const std::runtime_error& error) {
    say_heading();
    if (!contains(things_said(), error.what())) say(error.what());
    stream.is_refused = true;
  }
  return {};
}

// Reads backwards, so that a long log costs no more than its end.
Count OutputCopier::start_of_last_lines(Stream& stream, Count lines_wanted) {
  constexpr Count stride = 256 << 10;
  const Count size = read(stream, std::numeric_limits<std::int64_t>::max()).size;
  if (lines_wanted == 0) return size;
  // The last byte ends a line or belongs to the last line, and starts no line.
  for (Count end = size - std::min<Count>(size, 1); end > 0;) {
    const Count start = end - std::min(end, stride);
    const std::string text = read(stream, start, end - start).data;
    for (size_t i = text.size(); i-- > 0;) {
      if (text[i] == '\n' && --lines_wanted == 0) return start + i + 1;
    }
    end = start;
  }
  return 0;
}

void OutputCopier::skip_to_tail() {
  if (!tail_) return;
  for (Stream* stream : {&output_, &errors_}) stream->copied = start_of_last_lines(*stream, *tail_);
  tail_.reset();
}

void OutputCopier::say_heading() {
  if (!heading.empty()) say(std::exchange(heading, ""));
}

void OutputCopier::copy(Stream& stream, std::string_view text) {
  constexpr size_t remembered = 4096;
  if (!text.empty()) say_heading();
  write_all(stream.descriptor, text);
  stream.copied += text.size();
  std::string& last = stream.last_copied;
  last += text.substr(text.size() - std::min(text.size(), remembered));
  last.erase(0, last.size() - std::min(last.size(), remembered));
}

void OutputCopier::copy_new(Stream& stream) {
  while (true) {
    const FilePart part = read(stream, stream.copied);
    copy(stream, part.data);
    if (part.data.empty() || stream.copied >= part.size) return;
  }
}

// A requeue takes seconds, so the job's state is asked for only after a pause in the job's output. A retry
// can follow at once.
bool OutputCopier::was_requeued(const OutputPart& news) {
  const bool has_written = output_.copied + errors_.copied + news.output.size() + news.errors.size() > 0;
  const bool has_paused = steady_now() - last_news_at_ > 1s;
  if (!was_requeued_ && has_written && (has_paused || !first_start_ || may_be_retried_)) {
    const Listing listing = find_page(service_, id_terms({id_}), 1);
    const Activity job = listing.activities.empty() ? Activity() : listing.activities.front();
    const std::optional<Time>& started = job.started;
    may_be_retried_ = job.retries.has_value();
    if (!first_start_) first_start_ = started;
    // The service may correct a start by a fraction of a second.
    was_requeued_ = job.attempt() > 0 || (first_start_ && (!started || *started > *first_start_ + 2s));
  }
  last_news_at_ = steady_now();
  return was_requeued_;
}

bool OutputCopier::rewind_if_rewritten(Stream& stream) {
  if (stream.copied == 0) return false;
  const std::string& last = stream.last_copied;
  const FilePart now = read(stream, stream.copied - last.size(), last.size());
  if (stream.is_refused || (now.size >= stream.copied && now.data.starts_with(last))) return false;
  say(fmt::format("the job was {}, and its {} begins again", may_be_retried_ ? "run again" : "requeued",
                  stream.name));
  stream.copied = 0;
  stream.last_copied.clear();
  return true;
}

}  // namespace besd
