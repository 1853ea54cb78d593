// Staging a file out to a server. Over FTP and SFTP the file goes to a temporary name and is then renamed. An
// HTTP server does the same by itself. An append, and scp, can only write in place.
#include <unistd.h>

#include "common/failure.h"
#include "service/accounts/runner/attempt.h"

namespace besd {

namespace {

Next as_usual(const Attempt& /*attempt*/, CURLcode /*code*/) { return Next::as_usual; }

std::string folder_of(const std::string& uri) { return uri.substr(0, uri.rfind('/') + 1); }

void only_ask(Attempt& attempt) { attempt.set(CURLOPT_NOBODY, 1L); }

void refuse_if_it_exists(const TransferTerms& terms, const RemoteFile& target) {
  attempt_until_done(terms, target, only_ask, [](const Attempt& attempt, CURLcode code) {
    const bool is_success = code == CURLE_OK && (!attempt.is_http() || attempt.status() / 100 == 2);
    if (is_success) fail("the target exists, and CreationFlag is dontOverwrite");
    // FTP says "denied" of a folder that is missing.
    const bool lacks_folder = attempt.uri().scheme.starts_with("ftp") && code == CURLE_REMOTE_ACCESS_DENIED;
    const bool missing = attempt.status() == 404 || code == CURLE_REMOTE_FILE_NOT_FOUND ||
                         code == CURLE_FTP_COULDNT_RETR_FILE || lacks_folder;
    return missing ? Next::finish : Next::as_usual;
  });
}

// The target's kind and mode as a listing shows them, such as "-rw-r-----". Empty if there is no such file,
// or the server does not say.
std::string listed_mode(const TransferTerms& terms, const RemoteFile& target) {
  constexpr size_t longest_listing = 64 << 20;
  bool exists = false;
  attempt_until_done(terms, target, only_ask, [&](const Attempt& /*attempt*/, CURLcode code) {
    exists = code == CURLE_OK;
    const bool is_answer = code == CURLE_REMOTE_FILE_NOT_FOUND || code == CURLE_REMOTE_ACCESS_DENIED ||
                           code == CURLE_FTP_COULDNT_RETR_FILE;
    return is_answer ? Next::finish : Next::as_usual;
  });
  if (!exists) return "";

  std::string listing;
  const auto prepare = [&](Attempt& attempt) {
    listing.clear();
    attempt.write_to([&](std::string_view data) { return listing.append(data).size() < longest_listing; });
  };
  attempt_until_done(
      terms, {folder_of(target.uri), target.credential}, prepare, [](const Attempt& attempt, CURLcode code) {
        // These two cases are still the search for a way to log in.
        const bool is_early = code == CURLE_LOGIN_DENIED || attempt.uri().scheme == "ftps";
        const bool is_denied = code == CURLE_REMOTE_ACCESS_DENIED || code == CURLE_FTP_COULDNT_RETR_FILE;
        return is_early && !is_denied ? Next::as_usual : Next::finish;
      });
  const std::string name = " " + Path(Uri::parse(target.uri).path).filename().native();
  for (const auto line : lines(listing)) {
    // Eight fields come before the name.
    const std::string_view entry = line.substr(0, line.find(" -> "));
    const auto fields = words(entry.substr(0, entry.size() - std::min(entry.size(), name.size())));
    if (entry.ends_with(name) && fields.size() == 8 && fields[0].size() >= 10)
      return std::string(fields[0].substr(0, 10));
  }
  return "";
}

long permissions_in(std::string_view mode) {
  long bits = 0;
  for (const char letter : mode.substr(1))
    bits = bits << 1 | (letter != '-' && letter != 'S' && letter != 'T' ? 1 : 0);
  return bits;
}

void prepare_to_send(Attempt& attempt, int file) {
  const curl_off_t size = lseek(file, 0, SEEK_END);
  lseek(file, 0, SEEK_SET);
  attempt.read_from(file);
  attempt.set(CURLOPT_UPLOAD, 1L);
  attempt.set(CURLOPT_INFILESIZE_LARGE, size);
  attempt.set(CURLOPT_FTP_CREATE_MISSING_DIRS, long{CURLFTP_CREATE_DIR_RETRY});
}

bool has_sent_any(int file) { return lseek(file, 0, SEEK_CUR) > 0; }

// WebDAV makes one folder at a time. A folder that exists gives an error, and the upload will show any other
// error.
void make_web_folders(const TransferTerms& terms, const RemoteFile& target) {
  const std::string address = target.uri.substr(0, target.uri.find_first_of("?#"));
  const size_t root = address.find('/', address.find("://") + 3);
  for (size_t end = address.find('/', root + 1); end != std::string::npos; end = address.find('/', end + 1)) {
    attempt_until_done(
        terms, {address.substr(0, end + 1), target.credential},
        [](Attempt& attempt) { attempt.set(CURLOPT_CUSTOMREQUEST, "MKCOL"); },
        [](const Attempt& /*attempt*/, CURLcode /*code*/) { return Next::finish; });
  }
}

void send_in_place(const TransferTerms& terms, int file, const RemoteFile& target, Creation creation) {
  bool has_appended = false;
  bool has_made_folders = false;
  const auto prepare = [&](Attempt& attempt) {
    if (has_appended) fail("the transfer broke off, and repeating an append could double the data");
    prepare_to_send(attempt, file);
    attempt.set(CURLOPT_APPEND, creation == Creation::append ? 1L : 0L);
  };
  attempt_until_done(terms, target, prepare, [&](const Attempt& attempt, CURLcode code) {
    has_appended = creation == Creation::append && has_sent_any(file);
    const bool cannot_make_file = code == CURLE_UPLOAD_FAILED || code == CURLE_REMOTE_FILE_NOT_FOUND;
    if (attempt.uri().scheme == "scp" && cannot_make_file)
      fail("{}; scp cannot make a missing folder, as sftp can", attempt.cause(code));
    const bool lacks_folder = attempt.is_http() && (attempt.status() == 409 || attempt.status() == 404);
    if (!lacks_folder || has_made_folders) return Next::as_usual;
    make_web_folders(terms, target);
    has_made_folders = true;
    return Next::repeat;
  });
}

// The file under its temporary name at the server, and the commands that deal with the file there.
class RemoteDraft {
 public:
  RemoteDraft(const TransferTerms& terms, const RemoteFile& target, std::optional<long> permissions)
      : terms_(terms),
        target_(target),
        permissions_(permissions),
        uri_(Uri::parse(target.uri)),
        name_("bes-" + sha256_hex(terms.writer + uri_.path).substr(0, 24) + ".part") {}

  // False if the server lets us make no other name, or rename nothing.
  bool send_and_rename(int file) const {
    bool is_refused = false;
    bool exists = false;
    const auto prepare = [&](Attempt& attempt) {
      prepare_to_send(attempt, file);
      Strings commands = renaming();
      if (permissions_) {
        attempt.set(CURLOPT_NEW_FILE_PERMS, *permissions_);
        commands.insert(commands.begin(), changing_mode(*permissions_));
      }
      attempt.set_list(CURLOPT_POSTQUOTE, commands);
    };
    const auto judge = [&](const Attempt& /*attempt*/, CURLcode code) {
      exists = exists || has_sent_any(file) || code == CURLE_QUOTE_ERROR;
      const bool is_denied = code == CURLE_UPLOAD_FAILED || code == CURLE_REMOTE_ACCESS_DENIED;
      is_refused = code == CURLE_QUOTE_ERROR || (is_denied && !has_sent_any(file));
      return is_refused ? Next::finish : Next::as_usual;
    };
    try {
      attempt_until_done(terms_, {folder_of(target_.uri) + name_, target_.credential}, prepare, judge);
    } catch (...) {
      if (exists || has_sent_any(file)) remove();
      throw;
    }
    if (is_refused && exists) remove();
    return !is_refused;
  }

 private:
  bool is_sftp() const { return uri_.scheme == "sftp"; }

  // FTP's commands run in the file's folder, and SFTP's in the home folder.
  std::string sftp_word(const std::string& name) const {
    std::string path = folder_of(uri_.path) + name;
    if (path.starts_with("/~/")) path.erase(0, 3);
    return '"' + replace_all(replace_all(path, "\\", "\\\\"), "\"", "\\\"") + '"';
  }

  std::string changing_mode(long permissions) const {
    if (is_sftp()) return fmt::format("*chmod {:o} {}", permissions, sftp_word(name_));
    return fmt::format("*SITE CHMOD {:03o} {}", permissions, name_);
  }

  std::string final_name() const { return uri_.path.substr(uri_.path.rfind('/') + 1); }
  std::string old_name() const { return Path(name_).replace_extension(".old"); }

  std::string sftp_rename(const std::string& from, const std::string& to) const {
    return fmt::format("rename {} {}", sftp_word(from), sftp_word(to));
  }

  std::string putting_old_back() const { return "*" + sftp_rename(old_name(), final_name()); }

  Strings removal() const {
    if (!is_sftp()) return {"DELE " + name_};
    return {putting_old_back(), "rm " + sftp_word(name_)};
  }

  Strings renaming() const {
    if (!is_sftp()) return {"RNFR " + name_, "RNTO " + final_name()};
    // SFTP renames only to a free name, so the old file steps aside, and is removed last. The star lets a
    // command fail. The first two commands clear up after an earlier try that broke off.
    const std::string remove_old = "*rm " + sftp_word(old_name());
    return {putting_old_back(), remove_old, "*" + sftp_rename(final_name(), old_name()),
            sftp_rename(name_, final_name()), remove_old};
  }

  // One short try, also after the job has been cancelled.
  void remove() const {
    TransferTerms briefly = terms_;
    briefly.task.stop_pipe = -1;
    briefly.rules.retries = 0;
    briefly.rules.max_seconds = 3;
    const auto prepare = [&](Attempt& attempt) {
      attempt.set(CURLOPT_NOBODY, 1L);
      attempt.set_list(CURLOPT_POSTQUOTE, removal());
    };
    try {
      attempt_until_done(briefly, {folder_of(target_.uri), target_.credential}, prepare, as_usual);
    } catch (const std::runtime_error&) {
      return;  // The draft stays, under a name that nobody takes for the file.
    }
  }

  const TransferTerms& terms_;
  const RemoteFile& target_;
  const std::optional<long> permissions_;  // Of the file that the draft replaces.
  const Uri uri_;
  const std::string name_;
};

// A line end in the name would end a command.
bool can_rename(const Uri& target) {
  const bool has_commands = target.scheme == "sftp" || target.scheme.starts_with("ftp");
  return has_commands && target.path.find_first_of("\r\n") == std::string::npos &&
         !target.path.ends_with('/');
}

}  // namespace

void upload(const TransferTerms& terms, int file, const RemoteFile& target, Creation creation) {
  if (creation == Creation::keep) refuse_if_it_exists(terms, target);
  if (creation != Creation::append && can_rename(Uri::parse(target.uri))) {
    const std::string mode = creation == Creation::keep ? "" : listed_mode(terms, target);
    const auto permissions = mode.empty() ? std::nullopt : std::optional(permissions_in(mode));
    // A rename would replace a link, and pay no heed to a file's protection.
    const bool may_replace = mode.empty() || (mode[0] == '-' && mode[2] == 'w');
    if (may_replace && RemoteDraft(terms, target, permissions).send_and_rename(file)) return;
  }
  send_in_place(terms, file, target, creation);
}

}  // namespace besd
