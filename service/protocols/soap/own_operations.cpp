// The operations that besd adds.
#include "service/core/engine/job_files.h"
#include "service/protocols/soap/exchange.h"

using namespace besd;

int __bes__WhoAmI(soap* gsoap, besd__WhoAmIType* /*request*/, besd__WhoAmIResponseType& reply) {
  const Call call(gsoap);
  authorize(call.caller, Action::identify);
  reply.Owner = call.caller.owner.name;
  reply.OwnerKind = name_of(call.caller.owner.kind);
  reply.UserName = call.caller.accounts;
  reply.Role = name_of(call.caller.role);
  return SOAP_OK;
}

int __bes__ReadActivityFile(soap* gsoap, besd__ReadActivityFileType* request,
                            besd__ReadActivityFileResponseType& reply) {
  const Call call(gsoap);
  const FileRange range{lower(trim(request->Stream.value_or(""))), request->Name.value_or(""),
                        request->Offset.value_or(0), request->Length.value_or(largest_file_piece)};
  FilePiece& piece = *call.context.make<FilePiece>() =
      read_activity_file(call.engine, call.caller, id_in(request->ActivityIdentifier), range);
  reply.Data.__ptr = reinterpret_cast<unsigned char*>(piece.data.data());
  reply.Data.__size = static_cast<int>(piece.data.size());
  reply.Size = piece.file_size;
  return SOAP_OK;
}

int __bes__WriteActivityFile(soap* gsoap, besd__WriteActivityFileType* request,
                             besd__WriteActivityFileResponseType& reply) {
  const Call call(gsoap);
  const std::string_view data(reinterpret_cast<const char*>(request->Data.__ptr), request->Data.__size);
  reply.Size = write_activity_file(call.engine, call.caller, id_in(request->ActivityIdentifier),
                                   {.name = std::string(trim(request->Name)), .offset = request->Offset},
                                   data, request->Last);
  return SOAP_OK;
}

int __bes__GetUsageRecords(soap* gsoap, besd__GetUsageRecordsType* request,
                           besd__GetUsageRecordsResponseType& reply) {
  const Call call(gsoap);
  const auto store = call.engine.parts().store.read();
  call.answer_each(
      Action::read_contents, *store, request->ActivityIdentifier, reply.Response,
      [&](auto& item, const Activity& activity) {
        if (activity.has_ended()) {
          item.ur__UsageRecord = usage_to_wire(call.context, store->job(activity), call.exchange.address);
        } else {
          item.Fault = make_fault(
              call.context,
              {Refusal::wrong_state,
               fmt::format("activity {} has not ended, so it has no usage record yet", activity.id)},
              &activity);
        }
      });
  return SOAP_OK;
}
