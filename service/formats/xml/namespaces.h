// These are the XML namespaces that the service and the client use.
#pragma once

#include <string_view>

namespace besd::ns {

constexpr std::string_view envelope = "http://schemas.xmlsoap.org/soap/envelope/";
constexpr std::string_view addressing = "http://www.w3.org/2005/08/addressing";
constexpr std::string_view security =
    "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd";
constexpr std::string_view factory = "http://schemas.ggf.org/bes/2006/08/bes-factory";
constexpr std::string_view management = "http://schemas.ggf.org/bes/2006/08/bes-management";
constexpr std::string_view jsdl = "http://schemas.ggf.org/jsdl/2005/11/jsdl";
constexpr std::string_view posix = "http://schemas.ggf.org/jsdl/2005/11/jsdl-posix";
constexpr std::string_view hpcpa = "http://schemas.ggf.org/jsdl/2006/07/jsdl-hpcpa";
constexpr std::string_view spmd = "http://schemas.ogf.org/jsdl/2007/02/jsdl-spmd";
constexpr std::string_view sweep = "http://schemas.ogf.org/jsdl/2009/03/sweep";
constexpr std::string_view profile = "http://schemas.ogf.org/hpcp/2007/01/bp";
constexpr std::string_view staging = "http://schemas.ogf.org/hpcp/2007/01/fs";
constexpr std::string_view filter = "urn:besd:hpcp-af:1";
constexpr std::string_view own = "urn:besd:ext:1";

constexpr std::string_view basic_filter_extension = "http://schemas.ogf.org/hpcp/2007/01/bp/BasicFilter";

}  // namespace besd::ns
