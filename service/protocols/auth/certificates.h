// The names in a certificate. Whether to believe the names is for Trust.
#pragma once

#include "common/x509.h"
#include "service/model/activity/subject.h"

namespace besd {

Subject subject_of(const X509* certificate);
Subject issuer_of(const X509* certificate);

}  // namespace besd
