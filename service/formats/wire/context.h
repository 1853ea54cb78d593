// A gSOAP context that reads from memory and writes to memory. Others own the sockets.
// One thread uses a context at a time.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <soapH.h>

namespace besd {

class SoapContext {
 public:
  SoapContext();
  SoapContext(const SoapContext&) = delete;
  ~SoapContext();

  soap* get() const { return soap_; }
  // Frees every object made or read so far.
  void reset();
  void set_input(std::string_view text) { input_ = text; }
  // For a client: called when gSOAP first wants input, with all that gSOAP wrote. Gives the input.
  void on_first_read(std::function<std::string_view(std::string)> fetch) { fetch_ = std::move(fetch); }
  std::string take_output();
  // gSOAP's own words for its last error.
  std::string error_text() const;

  // An object that lives until reset().
  template <class T>
  T* make() {
    auto object = std::make_shared<T>();
    made_.push_back(object);
    return object.get();
  }

  // One element alone, with the prefixes that the envelope declares.
  template <class T>
  std::string fragment(const T& object, const char* tag, const char* type = nullptr) {
    soap_begin_send(soap_);
    soap_->ns = 2;  // The namespaces count as declared.
    if (type != nullptr) soap_set_attr(soap_, "xsi:type", type, 1);
    object.soap_out(soap_, tag, -1, nullptr);
    soap_end_send(soap_);
    return take_output();
  }

 private:
  soap* soap_;
  std::vector<std::shared_ptr<void>> made_;
  std::string_view input_;
  std::string output_;
  std::function<std::string_view(std::string)> fetch_;
};

}  // namespace besd
