#include "service/protocols/web/activity_routes.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/failure.h"
#include "common/json.h"
#include "service/formats/json/json_view.h"
#include "service/formats/json/use_json.h"
#include "service/model/activity/file_entries.h"
#include "service/protocols/web/byte_ranges.h"
#include "service/protocols/web/responding.h"

namespace besd {

namespace {

using OpenFile = std::shared_ptr<const Descriptor>;

constexpr Count download_piece = 1 << 20;

ActivityId id_in_path(const Visit& visit) {
  const std::string& text = visit.parameters.at("id");
  const auto id = parse_number<ActivityId>(text);
  if (id.value_or(0) <= 0) refuse(Refusal::invalid, "{} is not an activity's id", in_quotes(text));
  return id.value_or(0);
}

void refuse_any_parameter(const Visit& visit) {
  if (!visit.request.query.empty()) refuse(Refusal::unsupported, "this route takes no parameters");
}

Response json_response(int status, const Json& body) {
  return {status, "application/json", json_text(body) + "\n"};
}

Response listing_response(const FilePiece& piece) {
  if (piece.data.size() < piece.file_size)
    return error_response(400,
                          "the job has too many files for one answer; read the stream entries over SOAP");
  Json files = Json::array();
  for (const FileEntry& entry : parse_entries(piece.data)) {
    Json& file = files.emplace_back(Json{
        {"name", entry.name}, {"kind", name_of(entry.kind)}, {"mode", fmt::format("{:03o}", entry.mode)}});
    if (entry.kind == EntryKind::file) file["size"] = entry.size;
    if (entry.kind == EntryKind::link) file["target"] = entry.target;
    if (entry.is_input) file["unchangedInput"] = true;
  }
  return json_response(200, {{"files", files}});
}

// If the file changes, the body breaks off short of its length, so that nobody takes a mix of two versions
// for whole.
std::function<bool(std::string&)> reading_of(OpenFile file, ByteRange range, std::string version) {
  return [file = std::move(file), range, version = std::move(version)](std::string& piece) mutable {
    piece.resize(std::min(download_piece, range.end - range.first));
    const ssize_t count = checked(
        pread(file->get(), piece.data(), piece.size(), static_cast<off_t>(range.first)), "cannot read");
    if (count != std::ssize(piece) || open_file_stamp(file->get()) != version)
      fail("a job's file changed while it was being sent");
    range.first += piece.size();
    return range.first < range.end;
  };
}

Response file_response(const Request& request, const OpenFile& file, WorkerPool& pool) {
  const std::string version = open_file_stamp(file->get());
  const std::string tag = '"' + version + '"';
  struct stat status{};
  checked(fstat(file->get(), &status), "cannot read");
  const auto size = static_cast<Count>(status.st_size);
  const auto wanted =
      request.if_range.empty() || request.if_range == tag ? wanted_range(request.range, size) : std::nullopt;
  if (wanted && wanted->first >= wanted->end) {
    Response refused = error_response(416, fmt::format("the file has {} bytes", size));
    refused.headers = {{"Content-Range", fmt::format("bytes */{}", size)}};
    return refused;
  }

  const ByteRange range = wanted.value_or(ByteRange{0, size});
  Response response{.status = wanted ? 206 : 200,
                    .content_type = "application/octet-stream",
                    .headers = {{"Content-Disposition", "attachment"},
                                {"Content-Security-Policy", "default-src 'none'; sandbox"},
                                {"Cache-Control", "no-store"},
                                {"Accept-Ranges", "bytes"},
                                {"ETag", tag}},
                    .length = range.end - range.first,
                    .pool = &pool,
                    .bytes_behind = std::min(download_piece, range.end - range.first)};
  if (wanted)
    response.headers.emplace_back("Content-Range",
                                  fmt::format("bytes {}-{}/{}", range.first, range.end - 1, size));
  if (size > 0) response.more = reading_of(file, range, version);
  return response;
}

void list_files(const Service& service, const SharedVisit& visit) {
  refuse_any_parameter(*visit);
  service.read_file(visit->caller, id_in_path(*visit), {.stream = "entries"},
                    responding_with<FilePiece>(visit, listing_response));
}

void get_file(const Service& service, WorkerPool& pool, const SharedVisit& visit) {
  const std::string& name = visit->parameters.at("name");
  if (name.empty()) return list_files(service, visit);
  refuse_any_parameter(*visit);
  const auto make_response = [visit, &pool](const OpenFile& file) {
    if (!file) return error_response(404, "the job has no file " + in_quotes(visit->parameters.at("name")));
    return file_response(visit->request, file, pool);
  };
  service.open_file(visit->caller, id_in_path(*visit), name, responding_with<OpenFile>(visit, make_response));
}

std::optional<unsigned> mode_in(std::string_view query) {
  constexpr std::string_view parameter = "mode=";
  if (query.empty()) return std::nullopt;
  const std::string_view digits = query.substr(std::min(parameter.size(), query.size()));
  unsigned mode = 0;
  const auto read = std::from_chars(digits.begin(), digits.end(), mode, 8);
  if (!query.starts_with(parameter) || read.ec != std::errc() || read.ptr != digits.end() || mode > 0777)
    refuse(Refusal::invalid, "the only parameter is mode, in octal, such as mode=755");
  return mode;
}

void put_file(const Service& service, const SharedVisit& visit) {
  Request& request = visit->request;
  SentRange range{ByteRange{0, request.whole_size}, request.whole_size};
  if (!request.content_range.empty()) range = sent_range(request.content_range);
  const ByteRange bytes = range.bytes.value_or(ByteRange{});
  const bool is_inflated =
      !request.content_encoding.empty() && !same_ignoring_case(request.content_encoding, "identity");
  if (is_inflated) refuse_value("Content-Encoding", "a file is sent as it is");
  if (bytes.end - bytes.first != request.whole_size)
    refuse_value("Content-Range", "it does not fit the length of the body");

  const bool is_last_slice = request.is_last_slice();
  Upload upload{.name = visit->parameters.at("name"),
                .offset = bytes.first + request.slice_offset,
                .data = std::move(request.body),
                .last = is_last_slice && range.size == bytes.end,
                .mode = mode_in(request.query),
                .only_asks = !range.bytes,
                .draft = request.kept_file};
  const auto make_response = [is_last_slice](const UploadProgress& progress) {
    if (!is_last_slice) return Response{go_on};
    if (progress.is_whole) return json_response(200, {{"complete", true}});
    return json_response(202, {{"complete", false}, {"size", progress.size}});
  };
  service.write_file(visit->caller, id_in_path(*visit), std::move(upload),
                     responding_with<UploadProgress>(visit, make_response));
}

void get_usage(const Service& service, const SharedVisit& visit) {
  refuse_any_parameter(*visit);
  const Reply<JobUse> respond = responding_with<JobUse>(visit, [](const JobUse& use) {
    return Response{200, "application/json", json_text(job_use_json(use)) + "\n"};
  });
  respond(service.job_use(visit->caller, {id_in_path(*visit)}).front());
}

void set_hold(const Service& service, bool held, const SharedVisit& visit) {
  refuse_any_parameter(*visit);
  const Reply<Activity> respond = responding_with<Activity>(visit, [](const Activity& activity) {
    return Response{200, "application/json", activity_json(activity) + "\n"};
  });
  service.set_held(visit->caller, {id_in_path(*visit)}, held, [respond](Answer<Answers<Activity>> answers) {
    respond(answers ? answers->front() : Answer<Activity>(tl::unexpected(answers.error())));
  });
}

}  // namespace

std::vector<Route> activity_routes(const Service& service, WorkerPools& pools) {
  const std::string activity = "/api/v1/activities/{id}";
  return {
      {"GET", activity + "/files", Route::needs_login, "files",
       [&](const SharedVisit& visit) { list_files(service, visit); }},
      {"GET", activity + "/files/{name...}", Route::needs_login, "files",
       [&](const SharedVisit& visit) { get_file(service, pools.downloads, visit); }},
      {"PUT", activity + "/files/{name...}", Route::needs_login, "upload",
       [&](const SharedVisit& visit) { put_file(service, visit); }},
      {"GET", activity + "/usage", Route::needs_login, "usage",
       [&](const SharedVisit& visit) { get_usage(service, visit); }, &pools.listings},
      {"PUT", activity + "/hold", Route::needs_login, "hold",
       [&](const SharedVisit& visit) { set_hold(service, true, visit); }},
      {"DELETE", activity + "/hold", Route::needs_login, "hold",
       [&](const SharedVisit& visit) { set_hold(service, false, visit); }},
  };
}

}  // namespace besd
