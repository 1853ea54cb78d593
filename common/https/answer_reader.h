// Reads one HTTP answer from a connection, as far as it has come.
#pragma once

#include "common/https/https_client.h"

namespace besd {

class AnswerReader {
 public:
  explicit AnswerReader(const HttpStreams& streams);
  ~AnswerReader();

  // False if there was nothing to read. Throws Unreachable if the answer breaks off, or is not HTTP.
  bool read_from(TlsSocket& socket);
  bool has_begun() const;
  bool is_complete() const;
  bool keeps_connection() const;
  HttpAnswer take_answer();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace besd
