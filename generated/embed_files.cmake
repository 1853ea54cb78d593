# Writes OUTPUT, a source file that holds each of FILES (relative to SOURCE) as text.
set(code "#include \"generated/embedded.h\"\n\n")
string(APPEND code "const std::map<std::string_view, std::string_view>& besd::embedded_files() {\n")
string(APPEND code "  static const std::map<std::string_view, std::string_view> files{\n")
foreach(name IN LISTS FILES)
  file(READ "${SOURCE}/${name}" text)
  string(APPEND code "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "${code}  };\n  return files;\n}\n")
