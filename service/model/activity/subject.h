// A Subject is a certificate's distinguished name. Every spelling of one name gives the same text.
#pragma once

#include "common/text.h"

namespace besd {

class Subject {
 public:
  // Reads "/O=Lab/CN=Ann", RFC 2253's "CN=Ann,O=Lab" or OpenSSL's "O = Lab, CN = Ann". Throws otherwise.
  static Subject parse(std::string_view text);

  // From the most general attribute to the most specific, as a certificate stores them.
  void add(std::string_view attribute, std::string value);
  const std::vector<std::pair<std::string, std::string>>& parts() const { return parts_; }
  // The slash spelling. Two subjects are the same exactly when their slash spellings are.
  std::string text() const;
  std::string common_name() const;

 private:
  std::vector<std::pair<std::string, std::string>> parts_;
};

}  // namespace besd
