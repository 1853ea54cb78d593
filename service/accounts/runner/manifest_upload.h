// A job's inputs and data, sent by way of a manifest. The client sends the manifest, then the contents that
// the answer asks for, and then the manifest's end again. Nothing takes its place until all of it is there.
#pragma once

#include "service/accounts/runner/operations.h"

namespace besd {

// Throws unless the name ends in a SHA-256, or is that of a tar archive.
void require_contents_name(const std::string& name);
// For an upload whose name starts with contents_prefix, and that is whole.
void take_contents(const JobFolder& job, const std::string& name, Draft& draft);
// The answer has "is_whole" with the sizes of the "data", or else the digests that are "missing".
Json fulfil_manifest(const RequestedJob& job, const Json& request, const Draft& manifest);
void remove_manifest_drafts(const JobFolder& job);

}  // namespace besd
