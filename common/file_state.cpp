#include "common/file_state.h"

#include <algorithm>
#include <array>
#include <fstream>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/bytes.h"
#include "common/failure.h"
#include "common/text.h"

namespace besd {

std::optional<FileTime> FileTime::of(const Path& file) {
  struct stat status{};
  if (lstat(file.c_str(), &status) != 0) return std::nullopt;
  return FileTime{status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

std::optional<FileTime> FileTime::parse(std::string_view text) {
  constexpr size_t most_decimals = 9;
  const auto parts = split(text, ".");
  std::string decimals(parts.size() > 1 ? parts[1] : "0");
  if (parts.size() > 2 || decimals.empty() || decimals.size() > most_decimals) return std::nullopt;
  decimals.resize(most_decimals, '0');
  const auto seconds = parse_number<std::int64_t>(parts[0]);
  const auto nanoseconds = parse_number<std::uint32_t>(decimals);
  if (!seconds || !nanoseconds) return std::nullopt;
  return FileTime{*seconds, *nanoseconds};
}

std::string FileTime::text() const { return fmt::format("{}.{:09}", seconds, nanoseconds); }

void FileTime::give_to(const Path& file) const {
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {seconds, nanoseconds}}};
  utimensat(AT_FDCWD, file.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
}

std::vector<Path> all_entries_of(const Path& folder) {
  checked(access(folder.c_str(), R_OK | X_OK), "cannot read the folder", in_quotes(folder.native()));
  std::vector<Path> entries(std::filesystem::directory_iterator(folder), {});
  std::ranges::sort(entries);
  return entries;
}

bool is_name_taken(const Path& file) {
  return std::filesystem::exists(std::filesystem::symlink_status(file));
}

bool have_same_contents(const Path& one, const Path& other) {
  // Only a regular file has a size.
  std::error_code unusable;
  const auto size = std::filesystem::file_size(one, unusable);
  if (unusable || std::filesystem::file_size(other, unusable) != size) return false;
  std::ifstream first(one, std::ios::binary);
  std::ifstream second(other, std::ios::binary);
  const size_t piece_size = std::clamp<size_t>(size, 1, 1 << 20);
  std::string first_piece(piece_size, '\0');
  std::string second_piece(piece_size, '\0');
  while (first && second && first_piece == second_piece) {
    first.read(first_piece.data(), std::ssize(first_piece));
    second.read(second_piece.data(), std::ssize(second_piece));
  }
  return first.eof() && second.eof() && first_piece == second_piece;
}

std::string digest_of_file(const Path& file, const std::function<void(size_t)>& between_pieces) {
  const Descriptor source = open_file(file, O_RDONLY | O_NONBLOCK);
  std::array<char, 256 << 10> buffer;
  return sha256_hex_of_pieces([&] {
    const size_t count =
        checked(read(source.get(), buffer.data(), buffer.size()), "cannot read", file.native());
    if (between_pieces) between_pieces(count);
    return std::string_view(buffer.data(), count);
  });
}

Path link_on_way(const Path& folder, const Path& name) {
  Path way;
  for (const Path& step : name.parent_path()) {
    way /= step;
    std::error_code missing;
    if (std::filesystem::is_symlink(folder / way, missing)) return way;
  }
  return {};
}

}  // namespace besd
