#include "service/formats/wire/context.h"

#include <utility>

// Defines the table of namespaces that the gSOAP runtime looks for.
#include <BESFactoryBinding.nsmap>

namespace besd {

SoapContext::SoapContext()
    : soap_(soap_new1(SOAP_C_UTFSTRING | SOAP_ENC_PLAIN | SOAP_XML_TREE | SOAP_IO_BUFFER)) {
  soap_->user = this;
  soap_->double_format = "%.15g";
  soap_->maxoccurs = 10'000'000;
  soap_->fsend = [](soap* context, const char* data, size_t size) {
    static_cast<SoapContext*>(context->user)->output_.append(data, size);
    return SOAP_OK;
  };
  soap_->frecv = [](soap* context, char* buffer, size_t size) {
    auto& self = *static_cast<SoapContext*>(context->user);
    if (self.fetch_) {
      const auto fetch = std::exchange(self.fetch_, nullptr);
      self.input_ = fetch(self.take_output());
    }
    const size_t count = self.input_.copy(buffer, size);
    self.input_.remove_prefix(count);
    return count;
  };
  soap_->fparse = [](soap* /*context*/) { return SOAP_OK; };
  soap_->fresponse = [](soap* /*context*/, int /*status*/, ULONG64 /*length*/) { return SOAP_OK; };
  soap_set_version(soap_, 1);
}

SoapContext::~SoapContext() {
  reset();
  soap_free(soap_);
}

void SoapContext::reset() {
  soap_destroy(soap_);
  soap_end(soap_);
  soap_->error = SOAP_OK;
  made_.clear();
  output_.clear();
  fetch_ = nullptr;
}

std::string SoapContext::take_output() { return std::exchange(output_, {}); }

std::string SoapContext::error_text() const {
  soap_set_fault(soap_);
  const char* text = soap_fault_string(soap_);
  return text != nullptr ? text : "gSOAP error " + std::to_string(soap_->error);
}

}  // namespace besd
