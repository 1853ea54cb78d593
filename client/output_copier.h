// Copies what is new in a job's two streams to ours.
#pragma once

#include <unistd.h>

#include "client/remote_service.h"

namespace besd {

// Shorter than the minute after which proxies usually give a request up.
constexpr int long_poll_seconds = 30;

class OutputCopier {
 public:
  OutputCopier(RemoteService& service, std::string id, std::optional<Count> tail)
      : service_(service), id_(std::move(id)), tail_(tail) {}

  void catch_up();
  // Waits for the job to write, and copies the output. False if there is no more to wait for, because the job
  // has ended or the service will not give the job's logs.
  bool copy_next();
  bool has_all() const { return !output_.is_refused && !errors_.is_refused; }

  std::string heading;  // Is said before the first text, and so not at all for a silent job.

 private:
  struct Stream {
    const char* name;
    int descriptor;
    Count copied = 0;
    std::string last_copied;
    bool is_refused = false;
  };

  FilePart read(Stream& stream, Count offset, MaybeCount length = std::nullopt);
  Count start_of_last_lines(Stream& stream, Count lines_wanted);
  void skip_to_tail();
  void say_heading();
  void copy(Stream& stream, std::string_view text);
  void copy_new(Stream& stream);
  bool was_requeued(const OutputPart& news);
  bool rewind_if_rewritten(Stream& stream);

  RemoteService& service_;
  std::string id_;
  std::optional<Count> tail_;
  Stream output_{"stdout", STDOUT_FILENO};
  Stream errors_{"stderr", STDERR_FILENO};
  std::optional<Time> first_start_;
  SteadyTime last_news_at_;
  bool was_requeued_ = false;
  bool may_be_retried_ = false;
};

}  // namespace besd
