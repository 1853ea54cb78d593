// MTOM: a request as a MIME package, whose root part is the envelope and whose other parts hold the request's
// binary values. Replies are plain XML, which every MTOM client takes.
#pragma once

#include "service/formats/xml/document.h"

namespace besd {

bool is_mime_package(std::string_view content_type);
// The envelope, with each xop:Include replaced by its part in base64. Throws a Refusal or an XmlError.
XmlDocument read_mime_package(std::string_view content_type, std::string_view body, int deepest);

}  // namespace besd
