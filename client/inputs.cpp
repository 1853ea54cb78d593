#include "client/inputs.h"

#include <fcntl.h>
#include <unistd.h>

#include "client/commands.h"
#include "client/interrupt.h"
#include "client/output.h"
#include "common/bytes.h"
#include "common/failure.h"

namespace besd {

namespace {

// The digest is made of the pieces' own, so a change here would spoil every submit key.
constexpr Count piece_size = 2 << 20;

}  // namespace

std::string name_in_job(const Path& file) {
  const std::string plain = file.lexically_normal();
  return stays_inside_folder(plain) ? plain : file.filename().string();
}

Inputs::Inputs(const Strings& files) {
  for (const auto& file : files) {
    if (!std::filesystem::is_regular_file(file) || access(file.c_str(), R_OK) != 0)
      fail("--in {}: it is not a readable file", printable(file));
    const std::string name = name_in_job(file);
    if (!is_plain_name(name)) {
      fail("--in {}: the name must be UTF-8, with no control character and no space at either end",
           in_quotes(file));
    }
    const bool is_new = by_name_.emplace(name, Input{file, file_stamp(file)}).second;
    if (!is_new) fail("--in {}: another file is also called {}", file, name);
  }
}

Strings Inputs::names() const {
  Strings all;
  for (const auto& entry : by_name_) all.push_back(entry.first);
  return all;
}

std::string Inputs::digest() const {
  std::string digest;
  for (const auto& [name, input] : by_name_) {
    digest = sha256_hex(digest + name);
    input.for_each_piece([&](Count /*offset*/, std::string_view piece, Count /*size*/) {
      digest = sha256_hex(digest + sha256_hex(piece));
    });
  }
  return digest;
}

void Inputs::upload(RemoteService& service, const std::string& id, const std::string& name) const {
  by_name_.at(name).for_each_piece([&](Count offset, std::string_view piece, Count size) {
    const Count end = offset + piece.size();
    with_retries([&] { service.write_file(id, name, offset, piece, /*last=*/end == size); });
    show_progress("sent", name, end, size);
  });
}

void Inputs::Input::for_each_piece(const std::function<void(Count, std::string_view, Count)>& use) const {
  const Descriptor source = open_file(file, O_RDONLY);
  const Count size = std::filesystem::file_size(file);
  std::string piece;
  for (Count offset = 0; offset == 0 || offset < size; offset += piece_size) {
    throw_if_interrupted();
    piece.resize(std::min(piece_size, size - offset));
    const ssize_t count = pread(source.get(), piece.data(), piece.size(), static_cast<off_t>(offset));
    checked(count, "cannot read", file.native());
    if (count != std::ssize(piece) || file_stamp(file) != stamp)
      fail("{} changed while it was being sent", file.string());
    use(offset, piece, size);
  }
}

}  // namespace besd
