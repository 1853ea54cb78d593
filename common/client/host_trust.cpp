#include "common/client/host_trust.h"

#include <curl/curl.h>
#include <unistd.h>

namespace besd {

Path host_authorities_file() {
  const char* const libcurls_own = curl_version_info(CURLVERSION_NOW)->cainfo;
  for (const char* file : {libcurls_own,
                           "/etc/ssl/certs/ca-certificates.crt",                 // Debian and Ubuntu
                           "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // RHEL and its kin
                           "/etc/ssl/ca-bundle.pem"}) {                          // SLES
    if (file != nullptr && access(file, R_OK) == 0) return file;
  }
  return {};
}

}  // namespace besd
