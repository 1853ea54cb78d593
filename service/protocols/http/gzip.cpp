#include "service/protocols/http/gzip.h"

#include <array>

#include <zlib.h>

#include "common/failure.h"
#include "common/handle.h"

namespace besd {

std::optional<std::string> inflate_up_to(std::string_view data, size_t most) {
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(data.data())),
                  .avail_in = static_cast<uInt>(data.size())};
  constexpr int either_header = MAX_WBITS + 32;
  if (inflateInit2(&stream, either_header) != Z_OK) fail("zlib cannot start");
  const Handle<z_stream, inflateEnd> ending(&stream);
  std::string text;
  std::array<char, 65536> buffer;
  int status = Z_OK;
  while (status != Z_STREAM_END) {
    stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream.avail_out = buffer.size();
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) fail("the compressed body is corrupt");
    text.append(buffer.data(), buffer.size() - stream.avail_out);
    if (text.size() > most) return std::nullopt;
  }
  return text;
}

}  // namespace besd
