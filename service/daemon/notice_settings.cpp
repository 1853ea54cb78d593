#include "service/daemon/notice_settings.h"

namespace besd {

namespace {

void read_address(const SettingsTable& table, std::string_view key, std::string& target) {
  table.get(key, target);
  if (table.has(key) && (target.empty() || !is_plain_ascii(target)))
    table.refuse(key, "must be plain ASCII on one line, as in a mail's header");
}

void read_notices(const SettingsTable& table, NoticeSettings& notices) {
  table.get_command("sendmail", notices.sendmail);
  // By itself, sendmail would not look for the address in the mail.
  if (notices.sendmail.size() == 1) notices.sendmail.insert(notices.sendmail.end(), {"-t", "-oi"});
  table.get_command("program", notices.program);
  read_address(table, "from", notices.from);
  read_address(table, "domain", notices.domain);
  if (notices.domain.starts_with('@')) notices.domain.erase(0, 1);
  read_address(table, "operator", notices.operator_address);
  table.get("per_day", notices.most_per_day, 1, 10'000);
  if (!table.has("events")) return;
  Strings names;
  table.get("events", names);
  notices.events.clear();
  for (const auto& name : names) {
    const auto event = from_name<NoticeEvent>(name);
    if (!event) table.refuse("events", "may hold only: " + all_names<NoticeEvent>());
    notices.events.push_back(*event);
  }
}

void read_idle_gpus(const SettingsTable& table, IdleGpuSettings& idle) {
  double seconds = in_seconds(idle.warn_after);
  table.get("warn_after_seconds", seconds, 1, 1e7);
  idle.warn_after = from_seconds(seconds);
  table.get("cancel_after_seconds", seconds, 1, 1e7);
  if (table.has("cancel_after_seconds")) idle.cancel_after = from_seconds(seconds);
  table.get("exempt_users", idle.exempt_users);
  table.get("exempt_partitions", idle.exempt_partitions);
}

}  // namespace

void read_notice_settings(const SettingsTable& file, ServiceSettings& settings, bool has_scheduler) {
  read_notices(file.table("notices"), settings.notices);
  const SettingsTable idle = file.table("idle_gpus");
  read_idle_gpus(idle, settings.idle_gpus);
  if (!has_scheduler && idle.has("exempt_partitions"))
    idle.refuse("exempt_partitions", "needs Slurm, since one machine has no partitions");
  if (!settings.idle_gpus.cancel_after) return;
  if (settings.only_watches)
    idle.refuse("cancel_after_seconds", "cannot be combined with backend.watch_only");
  if (!settings.notices.is_on())
    idle.refuse("cancel_after_seconds",
                "needs notices.sendmail or notices.program, since no job is cancelled without a warning");
}

}  // namespace besd
