#include "service/protocols/web/status_page.h"

#include "generated/embedded.h"

namespace besd {

namespace {

constexpr std::string_view page_folder = "service/protocols/web/page";

// The page runs only its own scripts, and cannot turn text into markup.
constexpr const char* content_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

std::string media_type_of(std::string_view file) {
  if (file.ends_with(".html")) return "text/html";
  if (file.ends_with(".css")) return "text/css";
  if (file.ends_with(".svg")) return "image/svg+xml";
  return "text/javascript";
}

// The files hold no data, and the form to sign in is among them, so the files need no login.
Route file_route(std::string_view path, std::string_view file) {
  const auto handle = [file](const SharedVisit& visit) {
    visit->respond({.content_type = media_type_of(file) + "; charset=utf-8",
                    .body = std::string(embedded_files().at(file)),
                    .headers = {{"Content-Security-Policy", content_policy},
                                {"Cache-Control", "no-cache"},
                                {"Referrer-Policy", "no-referrer"}}});
  };
  return {"GET", std::string(path), Route::open, "page", handle};
}

}  // namespace

std::vector<Route> status_page_routes() {
  const auto say_ok = [](const SharedVisit& visit) { visit->respond({.body = "ok\n"}); };
  std::vector<Route> routes{{"GET", "/healthz", Route::open, "healthz", say_ok}};
  for (const auto& [file, text] : embedded_files()) {
    if (!file.starts_with(page_folder)) continue;
    const std::string_view path = file.substr(page_folder.size());
    routes.push_back(file_route(path, file));
    if (path == "/index.html") routes.push_back(file_route("/", file));
  }
  return routes;
}

}  // namespace besd
