// These functions load X.509 certificates and read their fields. Whether to believe one is for Trust.
#pragma once

#include <memory>

#include <openssl/types.h>

#include "common/clock.h"
#include "common/files.h"
#include "service/model/activity/subject.h"

namespace besd {

using Certificate = std::shared_ptr<X509>;

// Takes a reference of its own.
Certificate share_certificate(X509* certificate);
// All that a PEM file holds, in order. Throws if there is none.
std::vector<Certificate> load_certificates(const Path& file);
Subject subject_of(const X509* certificate);
Subject issuer_of(const X509* certificate);
Time expiry_of(const X509* certificate);
std::string serial_of(const X509* certificate);
// Throws with OpenSSL's own words, unless `worked`. Either way it clears this thread's error queue.
void check_openssl(bool worked, std::string_view what);

}  // namespace besd
