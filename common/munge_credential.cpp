#include "common/munge_credential.h"

#include <cstdlib>

#include <munge.h>

#include "common/failure.h"
#include "common/handle.h"

namespace besd {

namespace {

using MungeContext = Handle<munge_ctx, munge_ctx_destroy>;

MungeContext munge_context_for(const Path& socket) {
  MungeContext context(munge_ctx_create());
  munge_ctx_set(context.get(), MUNGE_OPT_SOCKET, socket.c_str());
  return context;
}

std::string munge_payload_for(const X509* server) { return "besd " + fingerprint_of(server); }

[[noreturn]] void throw_munge_is_away(const MungeContext& context) {
  throw MungeIsAway(fmt::format("munged does not answer: {}", munge_ctx_strerror(context.get())));
}

}  // namespace

std::string make_munge_credential(const Path& socket, const X509* server) {
  const MungeContext context = munge_context_for(socket);
  const std::string payload = munge_payload_for(server);
  char* made = nullptr;
  const munge_err_t error =
      munge_encode(&made, context.get(), payload.data(), static_cast<int>(payload.size()));
  const Handle<char, std::free> credential(made);
  if (error != EMUNGE_SUCCESS) throw_munge_is_away(context);
  return credential.get();
}

uid_t redeem_munge_credential(const Path& socket, const std::string& credential, const X509* server) {
  const MungeContext context = munge_context_for(socket);
  void* decoded = nullptr;
  int size = 0;
  uid_t uid = 0;
  const munge_err_t error = munge_decode(credential.c_str(), context.get(), &decoded, &size, &uid, nullptr);
  const Handle<char, std::free> payload(static_cast<char*>(decoded));
  if (error == EMUNGE_SOCKET) throw_munge_is_away(context);
  if (error != EMUNGE_SUCCESS) fail("MUNGE refuses the credential: {}", munge_strerror(error));
  if (std::string_view(payload.get(), size) != munge_payload_for(server))
    fail("the MUNGE credential was not made for this service");
  return uid;
}

}  // namespace besd
