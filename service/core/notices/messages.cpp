#include "service/core/notices/messages.h"

#include <ctime>

#include "common/accounts.h"
#include "common/bytes.h"
#include "common/failure.h"

namespace besd {

namespace {

std::string subject_of_several(const NoticeBatch& batch) {
  if (batch.is_warning) return fmt::format("{} notices about jobs with idle GPUs", batch.count);
  constexpr auto subjects =
      std::to_array<const char*>({"{} jobs leave much of what they asked for unused", "{} jobs have ended",
                                  "The files of {} jobs will soon be deleted", "{} weekly digests"});
  return fmt::format(fmt::runtime(subjects.at(static_cast<size_t>(batch.event))), batch.count);
}

// RFC 2047. Each word holds whole characters, and stands on a line of its own.
std::string header_text(std::string_view text) {
  constexpr size_t bytes_in_a_word = 39;
  if (is_plain_ascii(text) && !contains(text, "=?")) return std::string(text);
  Strings encoded;
  while (!text.empty()) {
    size_t length = std::min(bytes_in_a_word, text.size());
    while (length < text.size() && (text[length] & 0xC0) == 0x80) ++length;
    encoded.push_back("=?utf-8?B?" + to_base64(text.substr(0, length)) + "?=");
    text.remove_prefix(length);
  }
  return join(encoded, "\n ");
}

std::string address_of(const std::string& user, const NoticeSettings& settings) {
  const bool is_operator = user == settings.operator_address;
  const auto is_safe = [](unsigned char c) {
    return std::isalnum(c) != 0 || contains("._-+@", std::string(1, static_cast<char>(c)));
  };
  if (!is_operator && (user.empty() || user[0] == '-' || !std::ranges::all_of(user, is_safe)))
    fail("the account {} cannot be written as an address", in_quotes(user));
  return settings.domain.empty() || contains(user, "@") ? user : user + "@" + settings.domain;
}

std::string mail_date(Time time) {
  const std::time_t seconds = time.time_since_epoch() / 1s;
  std::tm fields{};
  std::array<char, 40> text{};
  std::strftime(text.data(), text.size(), "%a, %d %b %Y %H:%M:%S +0000", gmtime_r(&seconds, &fields));
  return text.data();
}

// The same for each try, so that a receiver can tell a repeat.
std::string id_of_message(const NoticeMessage& message, const std::vector<Notice>& notices) {
  std::string all = message.user + message.text;
  for (const Notice& notice : notices) all += notice.key;
  return sha256_hex(all).substr(0, 32);
}

Json activities_in(const std::vector<Notice>& notices) {
  Json all = Json::array();
  for (const Notice& notice : notices) {
    for (const Json& activity : notice.activities) {
      if (std::ssize(all) < most_activities_in_a_message) all.push_back(activity);
    }
  }
  return all;
}

}  // namespace

NoticeMessage message_of(const NoticeBatch& batch, const std::vector<Notice>& notices,
                         const NoticeSettings& settings) {
  Strings parts;
  for (const Notice& notice : notices) {
    if (std::ssize(parts) < most_notices_in_a_text) parts.push_back(notice.text);
  }
  if (const std::int64_t more = batch.count - std::ssize(parts); more > 0)
    parts.push_back(fmt::format("There are {} more. bes jobs --mine lists your jobs.", more));
  if (batch.sent_in_a_day + 1 == settings.most_per_day)
    parts.emplace_back("This is the last notice for today. Any further ones will come together tomorrow.");
  NoticeMessage message{.event = batch.event,
                        .user = batch.user,
                        .subject = batch.count == 1 ? notices.at(0).subject : subject_of_several(batch),
                        .text = join(parts, "\n\n") + "\n",
                        .is_over_limit = batch.sent_in_a_day >= settings.most_per_day};
  for (const Json& activity : activities_in(notices)) message.activities.push_back(activity.at("id"));
  return message;
}

// No line of a text is a lone dot or starts with a tilde, which some mailers would obey.
std::string as_mail(const NoticeMessage& message, const std::vector<Notice>& notices,
                    const NoticeSettings& settings, Time now) {
  const bool lacks_domain = !settings.domain.empty() && !contains(settings.from, "@");
  const Strings headers{"From: " + settings.from + (lacks_domain ? "@" + settings.domain : ""),
                        "To: " + address_of(message.user, settings),
                        "Subject: " + header_text(message.subject),
                        "Date: " + mail_date(now),
                        fmt::format("Message-ID: <{}@{}>", id_of_message(message, notices), host_name()),
                        "Auto-Submitted: auto-generated",
                        "X-Besd-Event: " + name_of(message.event),
                        "MIME-Version: 1.0",
                        "Content-Type: text/plain; charset=utf-8",
                        "Content-Transfer-Encoding: 8bit"};
  return join(headers, "\n") + "\n\n" + message.text;
}

std::string as_json(const NoticeMessage& message, const std::vector<Notice>& notices) {
  return json_text({{"id", id_of_message(message, notices)},
                    {"event", name_of(message.event)},
                    {"user", message.user},
                    {"subject", message.subject},
                    {"text", message.text},
                    {"activities", activities_in(notices)}}) +
         "\n";
}

}  // namespace besd
