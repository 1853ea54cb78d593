#include "client/user_text.h"

#include <iconv.h>
#include <unistd.h>

#include "common/failure.h"

namespace besd {

std::string read_user_text(const Path& file) {
  std::string bytes = file == "-" ? read_all(STDIN_FILENO) : read_file(file);
  if (!bytes.starts_with("\xFF\xFE") && !bytes.starts_with("\xFE\xFF")) return bytes;
  std::string text(2 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left > 0) fail("{} is not valid UTF-16; save it as UTF-8", file.string());
  text.resize(text.size() - out_left);
  return text;
}

}  // namespace besd
