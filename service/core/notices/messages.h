// A batch of notices as one message, and that message as a mail or as JSON.
#pragma once

#include "service/core/notices/outbox.h"

namespace besd {

// A message has the texts of at most this many notices, and counts the rest.
constexpr std::int64_t most_notices_in_a_text = 100;
constexpr std::int64_t most_activities_in_a_message = 1000;

// `notices` are the batch's first.
NoticeMessage message_of(const NoticeBatch& batch, const std::vector<Notice>& notices,
                         const NoticeSettings& settings);
// With its headers, and with bare line feeds, as sendmail takes it. Throws if the user's name is no address.
std::string as_mail(const NoticeMessage& message, const std::vector<Notice>& notices,
                    const NoticeSettings& settings, Time now);
std::string as_json(const NoticeMessage& message, const std::vector<Notice>& notices);

}  // namespace besd
