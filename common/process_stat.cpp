#include "common/process_stat.h"

#include <unistd.h>

#include "common/text.h"

namespace besd {

std::optional<ProcessStat> parse_process_stat(std::string_view text) {
  // The program's name, in parentheses, can hold anything.
  const size_t name_start = text.find('(');
  const size_t name_end = text.rfind(')');
  if (name_end == std::string_view::npos || name_start > name_end) return std::nullopt;

  // Fields are numbered as in proc(5), where the field after the name is the third.
  constexpr size_t first_field = 3;
  constexpr size_t last_field = 24;
  const auto fields = split(text.substr(name_end + 1), " ");
  if (fields.size() < last_field - first_field + 2) return std::nullopt;
  const auto number = [&](size_t field) {
    return parse_number<std::uint64_t>(trim(fields[field - first_field + 1])).value_or(0);
  };
  const auto time = [&](size_t field) {
    static const auto ticks_per_second = static_cast<std::uint64_t>(sysconf(_SC_CLK_TCK));
    return Duration(number(field) * 1000 / ticks_per_second);
  };
  constexpr std::uint64_t kernel_thread_flag = 0x00200000;
  return ProcessStat{.name = std::string(text.substr(name_start + 1, name_end - name_start - 1)),
                     .parent = static_cast<pid_t>(number(4)),
                     .is_kernel_thread = (number(9) & kernel_thread_flag) != 0,
                     .start_tick = number(22),
                     .resident_bytes = number(24) * getpagesize(),
                     .user_time = time(14),
                     .system_time = time(15),
                     .reaped_user_time = time(16),
                     .reaped_system_time = time(17)};
}

}  // namespace besd
