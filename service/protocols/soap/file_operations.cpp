#include "service/protocols/soap/file_operations.h"

#include "common/bytes.h"
#include "service/protocols/soap/vectors.h"

namespace besd {

namespace {

// The text must outlive the reply.
void point_at(std::string& text, xsd__base64Binary& binary) {
  binary.__ptr = reinterpret_cast<unsigned char*>(text.data());
  binary.__size = static_cast<int>(text.size());
}

// gSOAP passes over an element that it does not know.
void refuse_other_elements(XmlElement operation, const Strings& known) {
  for (const XmlElement item : operation.children()) {
    if (item.space() != operation.space() || !contains(known, item.name()))
      refuse_value(item.written_name(), "expected one of: " + join(known, ", "));
  }
}

std::string name_in(const besd__ReadActivityFileType& request) {
  if (!request.EncodedName) return request.Name.value_or("");
  if (request.Name) refuse_value("EncodedName", "give either a Name or an EncodedName");
  const auto name = from_base64(trim(*request.EncodedName));
  if (!name) refuse_value("EncodedName", "it is not base64");
  return *name;
}

}  // namespace

void read_job_file(const SharedExchange& exchange) {
  using WireReply = besd__ReadActivityFileResponseType;
  const auto& request = exchange->read<besd__ReadActivityFileType>();
  const ActivityId id = id_in(*exchange, exchange->envelope.operation.child("ActivityIdentifier"));
  FileRange range{.stream = lower(trim(request.Stream.value_or(""))),
                  .name = name_in(request),
                  .offset = request.Offset.value_or(0),
                  .length = request.Length.value_or(largest_file_piece)};
  // The version goes only to a client that asked, since a client with the first release's schema would refuse
  // a reply with a version.
  const auto fill = [with_version = request.WithVersion == true](SoapContext& /*context*/, WireReply& reply,
                                                                 FilePiece& piece) {
    point_at(piece.data, reply.Data);
    reply.Size = piece.file_size;
    if (with_version) reply.Version = piece.version;
  };
  exchange->free_request();
  exchange->service().read_file(exchange->caller, id, std::move(range),
                                exchange->reply_later<WireReply, FilePiece>(fill));
}

void read_whole_files(const SharedExchange& exchange) {
  using WireReply = besd__ReadActivityFilesResponseType;
  refuse_other_elements(exchange->envelope.operation, {"ActivityIdentifier", "Name"});
  Strings names = exchange->read<besd__ReadActivityFilesType>().Name;
  const ActivityId id = id_in(*exchange, exchange->envelope.operation.child("ActivityIdentifier"));
  const auto fill = [](SoapContext& context, WireReply& reply, std::vector<WholeFile>& files) {
    for (WholeFile& file : files) {
      auto* item = reply.File.emplace_back(context.make<besd__WholeFileType>());
      if (file) {
        item->Data = context.make<xsd__base64Binary>();
        point_at(*file, *item->Data);
      } else {
        item->Error = file.error();
      }
    }
  };
  exchange->free_request();
  exchange->service().read_whole_files(exchange->caller, id, std::move(names),
                                       exchange->reply_later<WireReply, std::vector<WholeFile>>(fill));
}

void follow_output(const SharedExchange& exchange) {
  using WireReply = besd__FollowActivityOutputResponseType;
  refuse_other_elements(exchange->envelope.operation,
                        {"ActivityIdentifier", "StdoutOffset", "StderrOffset", "Wait"});
  const auto& request = exchange->read<besd__FollowActivityOutputType>();
  const OutputWanted wanted{{request.StdoutOffset.value_or(0), request.StderrOffset.value_or(0)},
                            request.Wait.value_or(0)};
  const ActivityId id = id_in(*exchange, exchange->envelope.operation.child("ActivityIdentifier"));
  const auto fill = [](SoapContext& /*context*/, WireReply& reply, NewOutput& output) {
    point_at(output.texts[0], reply.Stdout);
    point_at(output.texts[1], reply.Stderr);
    reply.Ended = output.has_ended;
  };
  exchange->free_request();
  exchange->service().follow_output(exchange->caller, id, wanted,
                                    exchange->reply_later<WireReply, NewOutput>(fill));
}

void write_job_file(const SharedExchange& exchange) {
  using WireReply = besd__WriteActivityFileResponseType;
  const auto& request = exchange->read<besd__WriteActivityFileType>();
  const std::string_view data(reinterpret_cast<const char*>(request.Data.__ptr), request.Data.__size);
  Upload upload{std::string(trim(request.Name)), request.Offset, std::string(data), request.Last};
  upload.modified = trim(request.Modified.value_or(""));
  upload.replaces = request.Replace != false;
  const auto fill = [](SoapContext& /*context*/, WireReply& reply, const UploadProgress& progress) {
    reply.Size = progress.size;
    if (!progress.missing) return;
    reply.complete = false;
    reply.Missing = *progress.missing;
  };
  const ActivityId id = id_in(*exchange, exchange->envelope.operation.child("ActivityIdentifier"));
  exchange->free_request();
  exchange->service().write_file(exchange->caller, id, std::move(upload),
                                 exchange->reply_later<WireReply, UploadProgress>(fill));
}

void list_data(const SharedExchange& exchange) {
  if (!exchange->envelope.operation.children().empty()) refuse_value("ListData", "it takes no elements");
  const DataListing listing = exchange->service().data(exchange->caller);
  exchange->reply<besd__ListDataResponseType>(
      [&](SoapContext& context, auto& reply) { data_to_wire(context, listing, reply); });
}

void remove_data(const SharedExchange& exchange) {
  using WireReply = besd__RemoveDataResponseType;
  auto texts = texts_in(exchange->envelope.operation, {"Id"});
  const auto fill = [](SoapContext& /*context*/, WireReply& reply, MaybeCount bytes) { reply.bytes = bytes; };
  exchange->service().remove_data(exchange->caller, std::string(trim(texts["Id"])),
                                  exchange->reply_later<WireReply, MaybeCount>(fill));
}

}  // namespace besd
