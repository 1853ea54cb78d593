// These functions load X.509 certificates and read their fields. None of them judges a certificate.
#pragma once

#include <functional>
#include <memory>

#include <openssl/types.h>

#include "common/clock.h"
#include "common/files.h"

namespace besd {

using Certificate = std::shared_ptr<X509>;
using Key = std::shared_ptr<EVP_PKEY>;

// How the common name of a besd's own authority begins.
constexpr std::string_view own_authority_name = "besd authority";

// Takes a new reference to the certificate.
Certificate share_certificate(X509* certificate);
// All certificates in the text or the file, in order. Both functions throw if there is no certificate.
std::vector<Certificate> parse_certificates(std::string_view pem, const std::string& source);
std::vector<Certificate> load_certificates(const Path& file);
// OpenSSL asks on the terminal for the passphrase of an encrypted key.
Key load_key(const Path& file);
// What one of OpenSSL's PEM_write_bio functions writes.
std::string written_as_pem(const std::function<int(BIO*)>& write);
std::string pem_of(const X509* certificate);
std::string pem_of(const EVP_PKEY* key);
// The SHA-256 of the certificate's DER, in lower-case hexadecimal.
std::string fingerprint_of(const X509* certificate);
// Whether the certificate's issuer is named as a besd's own authority is.
bool is_from_besd(const X509* certificate);
Time expiry_of(const X509* certificate);
std::string serial_of(const X509* certificate);
// Throws with OpenSSL's own words, unless `worked`. Either way clears this thread's error queue.
void check_openssl(bool worked, std::string_view what);

}  // namespace besd
