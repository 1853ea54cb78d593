// A download goes on from the point of a break only if the source is provably the same, and otherwise starts
// again. Within the time limit, a download is never given up while each attempt gets further than before.
#include "common/failure.h"
#include "service/accounts/runner/attempt.h"

namespace besd {

namespace {

// A date has whole seconds and comes from another clock, so a recent date may yet stand for two versions.
constexpr Duration date_is_proof_after = 60s;
// Asking a file server for its free space is too slow to do for each piece.
constexpr off_t room_checked_every = 1 << 20;

// What tells this version of the source from every other. Empty if the answer has no such thing.
std::string version_in(const Attempt& attempt) {
  // scp would ignore the offset and send the whole file again.
  if (attempt.uri().scheme == "scp") return "";
  if (std::string tag = attempt.header("ETag"); !tag.empty()) return tag.starts_with("W/") ? "" : tag;
  const auto modified = attempt.modified();
  if (!modified || current_time() - *modified < date_is_proof_after) return "";
  return attempt.is_http() ? attempt.header("Last-Modified") : format_time(*modified);
}

// Two servers' tags may be equal by chance.
std::string place_of(const Attempt& attempt) { return attempt.uri().origin + attempt.uri().path; }

class Download {
 public:
  Download(const TransferTerms& terms, const Draft& draft) : terms_(terms), draft_(draft) {}

  void prepare(Attempt& attempt) {
    if (version_.empty()) size_ = 0;
    draft_.truncate(size_);
    resumed_at_ = size_;
    has_begun_ = false;
    attempt.set(CURLOPT_FILETIME, 1L);
    attempt.set(CURLOPT_RESUME_FROM_LARGE, curl_off_t{resumed_at_});
    if (resumed_at_ > 0) attempt.set_list(CURLOPT_HTTPHEADER, {"If-Range: " + version_});
    attempt.write_to([this, &attempt](std::string_view data) { return take(attempt, data); });
  }

  Next judge(const Attempt& attempt, CURLcode code) {
    if (resumed_at_ > 0 && cannot_resume(attempt, code)) {
      version_.clear();
      return Next::repeat;
    }
    const bool got_further = size_ > furthest_;
    furthest_ = std::max(furthest_, size_);
    if (code != CURLE_OK) return got_further ? Next::advance : Next::as_usual;
    if (!attempt.is_http() || attempt.status() / 100 != 2) return Next::as_usual;
    if (!attempt.carries_file()) fail("the server answered {}, and sent no file", attempt.status());
    if (attempt.status() != 206 || is_whole(attempt)) return Next::as_usual;
    if (!got_further) fail("the server sends only a part of the file");
    return Next::advance;
  }

 private:
  bool continues_draft(const Attempt& attempt) const {
    if (attempt.is_http() && attempt.status() != 206) return false;
    return version_in(attempt) == version_ && place_of(attempt) == place_;
  }

  // libcurl reports success if the source is now exactly as long as the draft, whatever the source holds.
  bool cannot_resume(const Attempt& attempt, CURLcode code) const {
    if (code == CURLE_OK || code == CURLE_WRITE_ERROR) return !continues_draft(attempt);
    return code == CURLE_RANGE_ERROR || code == CURLE_BAD_DOWNLOAD_RESUME ||
           code == CURLE_FTP_COULDNT_USE_REST || attempt.status() == 416;
  }

  // A server may send less of a range than was asked: "Content-Range: bytes 400-499/1000".
  bool is_whole(const Attempt& attempt) const {
    const std::string range = attempt.header("Content-Range");
    return parse_number<off_t>(split(range, "/").back()) == size_;
  }

  bool take(const Attempt& attempt, std::string_view data) {
    if (!has_begun_) {
      if (resumed_at_ > 0 && !continues_draft(attempt)) return false;
      version_ = version_in(attempt);
      place_ = place_of(attempt);
      has_begun_ = true;
    }
    const off_t end = size_ + std::ssize(data);
    terms_.require_allowed_size(end);
    const off_t stride = size_ < room_checked_every ? room_checked_every / 16 : room_checked_every;
    if (end / stride > size_ / stride) require_room(draft_.path(), stride);
    draft_.write_at(size_, data);
    size_ = end;
    return true;
  }

  const TransferTerms& terms_;
  const Draft& draft_;
  // Of what the draft holds.
  off_t size_ = 0;
  std::string version_;
  std::string place_;
  off_t furthest_ = 0;
  // Of this attempt.
  off_t resumed_at_ = 0;
  bool has_begun_ = false;
};

}  // namespace

void download(const TransferTerms& terms, const RemoteFile& source, const Draft& draft) {
  Download state(terms, draft);
  attempt_until_done(
      terms, source, [&](Attempt& attempt) { state.prepare(attempt); },
      [&](const Attempt& attempt, CURLcode code) { return state.judge(attempt, code); });
}

}  // namespace besd
